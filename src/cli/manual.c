#include "cli/manual.h"

#include <stdio.h>

#include "cli/cli.h"

static const char opening[] =
    ".TH INFERSPY 1 \"\" \"inferspy " INFERSPY_VERSION "\" \"User Commands\"\n"
    ".nh\n"
    ".ad l\n"
    ".SH NAME\n"
    "inferspy \\- monitor and profile programs that run ONNX models\n"
    ".SH SYNOPSIS\n"
    ".B inferspy\n"
    ".I COMMAND\n"
    ".RI [ OPTION ...]\n"
    ".br\n"
    ".B inferspy\n"
    ".BR \\-\\-help \" | \" \\-\\-version\n"
    ".SH DESCRIPTION\n"
    ".B inferspy\n"
    "records every ONNX Runtime session and inference of an unchanged program on one timeline\n"
    "with its threads, the machine, its accelerators and its energy, and reports what each\n"
    "inference cost.\n"
    "Each command takes\n"
    ".BR \\-\\-help .\n"
    ".SH COMMANDS\n";

static const char closing[] =
    ".SH EXIT STATUS\n"
    "0 if all went well, 1 for a failure, 2 for wrong use, and 3 if a\n"
    ".B \\-\\-fail\\-if\n"
    "condition held.\n"
    ".B run\n"
    "passes on its program's status.\n"
    ".SH ENVIRONMENT\n"
    ".TP\n.B INFERSPY_TOKEN\n"
    "The dashboard's token, in place of a random one.\n"
    ".TP\n.B INFERSPY_SYSROOT\n"
    "A folder that holds the host's proc and sys, for use in a container.\n"
    ".TP\n.B INFERSPY_ORT\n"
    "The ONNX Runtime library that\n.B bench\nloads.\n"
    ".TP\n.B OTEL_*\n"
    "OpenTelemetry's variables, for the OTLP exporter of\n.BR serve .\n"
    ".TP\n.B NO_COLOR\n"
    "Turns colour off.\n"
    ".SH FILES\n"
    ".TP\n.I /etc/inferspy/monitoring.yaml\n"
    "The configuration that the Debian package's inferspy.service gives to\n.BR serve .\n"
    ".SH EXAMPLES\n"
    ".nf\n"
    "inferspy run \\-o app.ispy \\-\\- python app.py\n"
    "inferspy report app.ispy \\-\\-fail\\-if \\(aqp95>20ms\\(aq\n"
    "inferspy serve \\-\\-config monitoring.yaml\n"
    ".fi\n"
    ".SH SEE ALSO\n"
    "The manual is in share/doc/inferspy under the installation's prefix, starting at README.md.\n";

/* Keeps the text from being read as requests, and its options and quotes fit to be pasted. */
static void print_text(const char *text)
{
    for (const char *at = text; *at; at++) {
        if (*at == '.' && (at == text || at[-1] == '\n'))
            fputs("\\&", stdout);
        const char *escape = *at == '-'    ? "\\-"
                             : *at == '\\' ? "\\e"
                             : *at == '\'' ? "\\(aq"
                             : *at == '`'  ? "\\(ga"
                                           : NULL;
        if (escape)
            fputs(escape, stdout);
        else
            putchar(*at);
    }
}

static void print_in_font(char font, const char *text)
{
    printf("\\f%c", font);
    print_text(text);
    fputs("\\fR", stdout);
}

static void print_option(const struct cli_option *option)
{
    puts(".TP");
    if (option->alias) {
        print_in_font('B', option->alias);
        fputs(", ", stdout);
    }
    print_in_font('B', option->name);
    if (option->value) {
        fputs(cli_value_is_optional(option) ? "" : " ", stdout);
        print_in_font('I', option->value);
    }
    putchar('\n');
    print_text(option->help);
    putchar('\n');
}

static void print_command(const struct cli_syntax *syntax)
{
    const struct command *command = syntax->command;
    printf(".SS %s\n.B inferspy %s\n", command->name, command->name);
    print_text(command->arguments);
    fputs("\n.PP\n", stdout);
    print_text(command->summary);
    fputs(".\n", stdout);
    if (command->details) {
        print_text(command->details);
        putchar('\n');
    }
    for (size_t i = 0; i < syntax->option_count; i++)
        print_option(&syntax->options[i]);
}

int manual_print(void)
{
    fputs(opening, stdout);
    for (size_t i = 0; cli_commands[i]; i++)
        cli_describe(cli_commands[i], print_command);
    fputs(closing, stdout);
    return fflush(stdout) == 0 ? EXIT_FINE : cli_fail("the man page could not be written");
}
