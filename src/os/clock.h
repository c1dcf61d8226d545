/* The clocks, in nanoseconds. */
#pragma once

#include "base/common.h"

/* The timeline's clock: CLOCK_MONOTONIC on Linux, QPC on Windows. */
int64_t os_clock_ns(void);
/* Time since 1970 UTC. It can step. */
int64_t os_wall_clock_ns(void);
/* CPU time that all of this program's threads have used. */
int64_t os_own_cpu_ns(void);
