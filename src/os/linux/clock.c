#include "os/clock.h"

#include <time.h>

static int64_t read_clock(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return time.tv_sec * NS_PER_S + time.tv_nsec;
}

int64_t os_clock_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t os_wall_clock_ns(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t os_own_cpu_ns(void)
{
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}
