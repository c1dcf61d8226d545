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

bool os_date_of(int64_t wall_ns, struct os_date *date)
{
    time_t seconds = (time_t)(wall_ns / NS_PER_S);
    struct tm parts;
    if (!gmtime_r(&seconds, &parts))
        return false;
    *date = (struct os_date){parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday,
                             parts.tm_hour,        parts.tm_min,     parts.tm_sec};
    return true;
}
