/* The output of `inferspy doctor`, as text or JSON. */
#pragma once

#include <stdio.h>

#include "base/common.h"

struct checks;

/* Writes the heading, which describes the machine. NULL when out of memory. */
struct checks *checks_begin(FILE *stream, bool as_json);
/* `fix` may be NULL. */
void checks_add(struct checks *checks, const char *what, bool works, const char *detail,
                const char *fix);
/* Frees `checks`. */
void checks_end(struct checks *checks);
