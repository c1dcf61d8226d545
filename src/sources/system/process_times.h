/* The CPU time of every process on the machine. Both calls can block. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "os/processes.h"

/* Spares readings that follow closely from listing the processes anew. All zeros at first. */
struct process_times {
    struct map clocks; /* by pid */
    struct os_pid_cursor cursor;
};

static inline void process_times_reset(struct process_times *times)
{
    map_free(&times->clocks);
    *times = (struct process_times){0};
}

/* Visits each but this one. */
bool process_times_each(struct process_times *times,
                        void (*visit)(void *context, int32_t pid, int64_t cpu_ns), void *context,
                        struct error *error);
/* Leaves `out` alone if the process has gone. */
void process_times_name(int32_t pid, char *out, size_t capacity);
