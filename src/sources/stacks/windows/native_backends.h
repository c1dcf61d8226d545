/* The two ways to sample native stacks on Windows. */
#pragma once

#include "sources/stacks/backend.h"

#define STACKS_WHAT_SOME "native stacks of some processes"
#define STACKS_FIX_ADMINISTRATOR                                                                   \
    "use an inferspy of the program's architecture, from a terminal started as administrator"

/* Names the CPU samples of the recording's ETW session, if that has any. */
extern const struct stack_backend etw_stacks_backend;
/* Copies each running thread's stack in turn. It needs no privilege. */
extern const struct stack_backend snapshots_backend;
