/* The clocks, in nanoseconds. */
#pragma once

#include "base/common.h"

/* The timeline's clock: CLOCK_MONOTONIC on Linux, QPC on Windows. */
int64_t os_clock_ns(void);
/* Time since 1970 UTC. It can step. */
int64_t os_wall_clock_ns(void);
/* CPU time that all of this program's threads have used. */
int64_t os_own_cpu_ns(void);

struct os_date {
    int year, month, day, hour, minute, second;
};

/* The UTC date of a time on the wall clock. Unlike gmtime(), any thread may call it. */
bool os_date_of(int64_t wall_ns, struct os_date *date);
