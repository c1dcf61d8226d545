/* What the commands share: their table entry, options, errors and exit statuses. */
#pragma once

#include "base/error.h"

enum exit_status {
    EXIT_FINE = 0,
    EXIT_FAILED = 1,
    EXIT_WRONG_USE = 2,
    EXIT_CONDITION_HELD = 3, /* one of --fail-if */
    /* `run` passes on the program's status, so like env(1) it keeps these for itself. */
    EXIT_RUN_FAILED = 125,
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
};

struct command {
    const char *name;
    const char *arguments; /* for the usage line */
    const char *summary;
    const char *details; /* shown by --help, after the options; or NULL */
    /* Takes the words after the command's name, and returns the exit status. */
    int (*main)(char **words);
};

extern const struct command run_command, attach_command, next_command, serve_command,
    stacks_command, report_command, compare_command, view_command, export_command, import_command,
    bench_command, doctor_command, snapshot_command, trades_command, completion_command;

#define CLI_REPEATS_MAX 64

struct cli_option {
    const char *name;  /* such as "--output" */
    const char *alias; /* such as "-o"; or NULL */
    /* Its name in the help, such as "FILE"; NULL for a switch. One such as "[=LIST]" may be left
     * out, and is then "". One such as "NAME..." may be repeated: `found` is then an array of
     * CLI_REPEATS_MAX + 1 NULLs, which is filled in order. */
    const char *value;
    const char *help;
    const char **found; /* set to the value, or to the name for a switch */
};

struct cli_syntax {
    const struct command *command;
    const struct cli_option *options;
    size_t option_count;
    bool stops_at_operand; /* the first operand and all after it belong to another program */
};

/* Takes the options out of `words`, and leaves the operands there, NULL-terminated. False when the
 * command is over, after help or a usage error, with `*status` set. */
bool cli_parse(const struct cli_syntax *syntax, char **words, int *status);

/* Every command, NULL-terminated. */
extern const struct command *const cli_commands[];
extern const struct cli_option cli_help_option;

bool cli_value_is_optional(const struct cli_option *option);
/* Hands `reader` the command's table of options, and does not run the command. */
void cli_describe(const struct command *command, void (*reader)(const struct cli_syntax *));

/* Reads an option's value as a decimal number from `low` to `high`. */
bool cli_number(const char *option, const char *text, double low, double high, double *number,
                struct error *error);
bool cli_whole_number(const char *option, const char *text, int low, int high, int *number,
                      struct error *error);

/* Print "inferspy: ..." to stderr, with control characters made harmless. They return
 * EXIT_FAILED and EXIT_WRONG_USE. */
int cli_fail(const char *format, ...) PRINTF_LIKE(1, 2);
int cli_wrong_use(const struct command *command, const char *format, ...) PRINTF_LIKE(2, 3);
/* Prints a line of news to stderr, as harmless and with no prefix. */
void cli_say(const char *format, ...) PRINTF_LIKE(1, 2);
