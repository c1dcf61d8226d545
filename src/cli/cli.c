#include "cli/cli.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/display.h"

const struct cli_option cli_help_option = {"--help", "-h", NULL, "show this help", NULL};

PRINTF_LIKE(2, 0) static void print_line(const char *prefix, const char *format, va_list arguments)
{
    char message[2048], harmless[4096];
    vsnprintf(message, sizeof message, format, arguments);
    display_text(harmless, sizeof harmless, message);
    fprintf(stderr, "%s%s\n", prefix, harmless);
    fflush(stderr); /* Windows buffers it when it is a pipe */
}

void cli_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line("", format, arguments);
    va_end(arguments);
}

int cli_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line("inferspy: ", format, arguments);
    va_end(arguments);
    return EXIT_FAILED;
}

static void print_usage(FILE *stream, const struct command *command)
{
    fprintf(stream, "Usage: inferspy %s %s\n", command->name, command->arguments);
}

int cli_wrong_use(const struct command *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line("inferspy: ", format, arguments);
    va_end(arguments);
    print_usage(stderr, command);
    return EXIT_WRONG_USE;
}

bool cli_value_is_optional(const struct cli_option *option)
{
    return option->value && option->value[0] == '[';
}

static void print_option(const struct cli_option *option)
{
    char form[64];
    snprintf(form, sizeof form, "%s%s%s%s%s", option->alias ? option->alias : "",
             option->alias ? ", " : "    ", option->name, cli_value_is_optional(option) ? "" : " ",
             option->value ? option->value : "");
    printf("  %-21s %s\n", form, option->help);
}

static void print_help(const struct cli_syntax *syntax)
{
    print_usage(stdout, syntax->command);
    printf("%s\n\nOptions:\n", syntax->command->summary);
    for (size_t i = 0; i < syntax->option_count; i++)
        print_option(&syntax->options[i]);
    print_option(&cli_help_option);
    if (syntax->command->details)
        printf("\n%s\n", syntax->command->details);
}

/* A command's table points at its local variables, so it exists only while the command parses. */
static void (*help_reader)(const struct cli_syntax *) = print_help;

void cli_describe(const struct command *command, void (*reader)(const struct cli_syntax *))
{
    help_reader = reader;
    command->main((char *[]){"--help", NULL});
    help_reader = print_help;
}

static bool is_spelled(const char *name, const char *word, size_t length)
{
    return name && strlen(name) == length && strncmp(name, word, length) == 0;
}

/* Reads the option at `*words`, and moves to its last word. Returns the exit status. */
static int take_option(const struct cli_syntax *syntax, char ***words)
{
    const char *word = **words;
    size_t length = strcspn(word, "=");
    for (size_t i = 0; i < syntax->option_count; i++) {
        const struct cli_option *option = &syntax->options[i];
        if (!is_spelled(option->name, word, length) && !is_spelled(option->alias, word, length))
            continue;
        const char *next = (*words)[1];
        if (word[length] && !option->value)
            return cli_wrong_use(syntax->command, "%s takes no value", option->name);
        const char **found = option->found;
        while (option->value && strstr(option->value, "...") && *found)
            found++;
        if (found - option->found == CLI_REPEATS_MAX)
            return cli_wrong_use(syntax->command, "%s can be given at most %d times", option->name,
                                 CLI_REPEATS_MAX);
        if (word[length])
            *found = word + length + 1;
        else if (!option->value)
            *found = option->name;
        else if (cli_value_is_optional(option))
            *found = "";
        else if (next && strcmp(next, "--") != 0)
            *found = *++*words;
        else
            return cli_wrong_use(syntax->command, "%s needs a value: %s", word, option->value);
        return EXIT_FINE;
    }
    return cli_wrong_use(syntax->command, "%s has no option %.*s", syntax->command->name,
                         (int)length, word);
}

bool cli_parse(const struct cli_syntax *syntax, char **words, int *status)
{
    char **operands = words;
    bool options_ended = false;
    *status = EXIT_FINE;
    for (; *words; words++) {
        const char *word = *words;
        if (options_ended || word[0] != '-' || !word[1]) {
            *operands++ = *words;
            options_ended |= syntax->stops_at_operand;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            help_reader(syntax);
            return false;
        } else if ((*status = take_option(syntax, &words)) != EXIT_FINE) {
            return false;
        }
    }
    *operands = NULL;
    return true;
}

bool cli_number(const char *option, const char *text, double low, double high, double *number,
                struct error *error)
{
    char *end;
    *number = strtod(text, &end);
    bool is_decimal = end != text && !*end && !strpbrk(text, "xX");
    if (is_decimal && *number >= low && *number <= high)
        return true;
    return error_set(error, "%s takes a number from %.10g to %.10g, not '%s'", option, low, high,
                     text);
}

bool cli_whole_number(const char *option, const char *text, int low, int high, int *number,
                      struct error *error)
{
    double value;
    if (!cli_number(option, text, low, high, &value, error))
        return false;
    *number = (int)value;
    return value == *number || error_set(error, "%s takes a whole number, not '%s'", option, text);
}
