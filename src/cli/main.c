/* Picks the command. */
#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/manual.h"
#include "driver/worker.h"
#include "os/machine.h"

const struct command *const cli_commands[] = {
    &run_command,    &attach_command,   &next_command,       &stacks_command,
    &serve_command,  &snapshot_command, &report_command,     &compare_command,
    &view_command,   &export_command,   &import_command,     &bench_command,
    &trades_command, &doctor_command,   &completion_command, NULL,
};

static void print_help(FILE *stream)
{
    fputs("inferspy shows what each ONNX Runtime inference cost, with no change to the program.\n"
          "\n"
          "Usage: inferspy COMMAND [OPTION...]\n"
          "\n"
          "Commands:\n",
          stream);
    for (size_t i = 0; cli_commands[i]; i++)
        fprintf(stream, "  %-10s %s\n", cli_commands[i]->name, cli_commands[i]->summary);
    fputs("\n"
          "Examples:\n"
          "  inferspy run -o app.ispy -- python app.py\n"
          "  inferspy attach app.py --duration 10\n"
          "\n"
          "`inferspy COMMAND --help` lists a command's options. --version prints the version.\n",
          stream);
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; cli_commands[i]; i++)
        if (strcmp(cli_commands[i]->name, name) == 0)
            return cli_commands[i];
    return NULL;
}

int main(int count, char **arguments)
{
    if (count < 2) {
        print_help(stderr);
        return EXIT_WRONG_USE;
    }
    char **words = os_program_start(arguments) + 1;
    worker_serve_if_asked();
    const char *first = words[0];
    if (strcmp(first, "--version") == 0 || strcmp(first, "-V") == 0) {
        puts("inferspy " INFERSPY_VERSION);
        return EXIT_FINE;
    }
    if (strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0 || strcmp(first, "help") == 0) {
        const struct command *topic = words[1] ? find_command(words[1]) : NULL;
        if (topic)
            return topic->main((char *[]){"--help", NULL});
        if (words[1] && strcmp(words[1], "--man") == 0)
            return manual_print();
        print_help(stdout);
        return EXIT_FINE;
    }
    const struct command *command = find_command(first);
    if (command)
        return command->main(words + 1);
    cli_fail("there is no command '%s'; `inferspy --help` lists them", first);
    return EXIT_WRONG_USE;
}
