/* The words that the commands which read a recording share. */
#pragma once

#include "cli/cli.h"

/* Checks that `operands` name one recording, and reads --from and --to, either of which may be
 * NULL. False after a usage error, with `*status` set. */
bool cli_recording_words(const struct command *command, char **operands, const char *from,
                         const char *to, int64_t *from_ns, int64_t *to_ns, int *status);
