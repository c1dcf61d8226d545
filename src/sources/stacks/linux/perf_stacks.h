/* Native stacks on Linux: perf copies registers and stack, and libdw unwinds the copy. */
#pragma once

#include "sources/stacks/backend.h"

extern const struct stack_backend perf_stacks_backend;
