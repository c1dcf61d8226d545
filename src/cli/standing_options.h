/* The options of `serve` that ask for a lasting recording. */
#pragma once

#include "cli/cli.h"
#include "monitor/target_rules.h"

struct standing_words {
    const char *follow, *hook_socket, *print_env;
};

// clang-format off
#define STANDING_OPTIONS(words)                                                                    \
    {"--follow", NULL, "TARGET", "record every process of this name or path, across restarts",    \
     &(words).follow},                                                                             \
    {"--hook-socket", NULL, "NAME", "record the programs that report on this socket",             \
     &(words).hook_socket},                                                                        \
    {"--print-env", NULL, NULL, "print the variables that make a program do so, and exit",        \
     &(words).print_env}
// clang-format on

/* It must stay where it is. */
struct standing_options {
    struct config_target followed;
    struct target_rules rules;
    const char *hook_socket; /* or NULL */
    bool skips_hook_socket;  /* the file names one, and this system has none */
};

/* `is_one_off` says that the command line asks for an ordinary recording, and so overrides the
 * file's targets and socket. */
bool standing_options_read(const struct standing_words *words, const struct config *config,
                           bool is_one_off, struct standing_options *options, struct error *error);
/* True if there is anything to follow. */
bool standing_is_wanted(const struct standing_options *options);
/* For --print-env. Returns the exit status. */
int standing_print_environment(const struct standing_options *options);
