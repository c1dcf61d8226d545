/* The definitions that a summary lists as they are: sources, what is unavailable, and the trace
 * with its providers. */
#pragma once

#include "analysis/summary.h"

/* Keeps a copy, in place of one that it supersedes. Of tracks, one stands for each source of a
 * quantity. False when out of memory. */
bool kept_definitions_add(struct summary *summary, const struct definition *definition);
/* Puts the busiest provider first. */
void kept_definitions_finish(struct summary *summary);
void kept_definitions_free(struct summary *summary);
