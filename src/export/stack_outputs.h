/* The formats that hold only stacks. Write failures show on `stream`. */
#pragma once

#include <stdio.h>

#include "analysis/flame.h"

void folded_write(FILE *stream, const struct flame *flame);
void flamegraph_write(FILE *stream, const struct flame *flame, const char *title);
/* False when out of memory. */
bool speedscope_write(FILE *stream, const struct stack_profile *profile, const char *title);
