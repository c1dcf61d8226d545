/* A recording as a Perfetto trace. docs/exports.md says what becomes what. */
#pragma once

#include <stdio.h>

#include "analysis/stack_profile.h"

/* `profile` was read from the same recording, and gives the range, the names and the stacks. Write
 * failures show on `stream`. */
bool perfetto_write(FILE *stream, const char *recording, const struct stack_profile *profile,
                    struct error *error);
