#include "os/clock.h"

#include <time.h>

#include "os/windows/cpu_time.h"

#define FILETIME_OF_1970 INT64_C(116444736000000000)

int64_t os_clock_ns(void)
{
    LARGE_INTEGER count, frequency;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    return ticks_to_ns(count.QuadPart, frequency.QuadPart);
}

int64_t os_wall_clock_ns(void)
{
    FILETIME now;
    GetSystemTimePreciseAsFileTime(&now);
    return (windows_filetime(now) - FILETIME_OF_1970) * NS_PER_FILETIME;
}

int64_t os_own_cpu_ns(void)
{
    return windows_own_cpu_ns();
}

bool os_date_of(int64_t wall_ns, struct os_date *date)
{
    time_t seconds = (time_t)(wall_ns / NS_PER_S);
    struct tm parts;
    if (gmtime_s(&parts, &seconds) != 0)
        return false;
    *date = (struct os_date){parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday,
                             parts.tm_hour,        parts.tm_min,     parts.tm_sec};
    return true;
}
