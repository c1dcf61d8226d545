/* The CPU time of every process on the machine. Both calls can block. */
#pragma once

#include "base/error.h"

/* Visits each but this one. */
bool process_times_each(void (*visit)(void *context, int32_t pid, int64_t cpu_ns), void *context,
                        struct error *error);
/* Leaves `out` alone if the process has gone. */
void process_times_name(int32_t pid, char *out, size_t capacity);
