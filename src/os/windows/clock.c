#include "os/clock.h"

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
