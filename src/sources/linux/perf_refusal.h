/* Why perf events could not be had. */
#pragma once

#include "base/error.h"

/* Takes an errno, in which ENOMEM stands for the limit on locked memory. Returns the fix. */
const char *perf_refusal_explain(int cause, struct error *why);
