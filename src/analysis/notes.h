/* What a recording's notes add to its summary: drops, changes of rate, and how the target ended. */
#pragma once

#include "analysis/summary.h"

/* False when out of memory. */
bool notes_take(struct summary *summary, const struct note *note);
