/* --fail-if, for `report` and `compare`. */
#pragma once

#include "analysis/gate.h"
#include "cli/cli.h"

/* Takes the option's values, NULL-terminated. After a usage error it is false, with `*status` set
 * and the gate freed. */
bool cli_gate_read(const struct command *command, const char *const *conditions, struct gate *gate,
                   int *status);
/* Returns the exit status. Errors go to stderr, and with `says_all` the other verdicts too. */
int cli_gate_status(const struct gate *gate, bool says_all);
