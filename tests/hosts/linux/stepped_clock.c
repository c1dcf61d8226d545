/* Preloaded, it moves the wall clock by the seconds in the link that STEPPED_CLOCK names. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    const char *link = clock == CLOCK_REALTIME ? getenv("STEPPED_CLOCK") : NULL;
    char seconds[32] = {0};
    if (link && readlink(link, seconds, sizeof seconds - 1) > 0)
        time->tv_sec += strtol(seconds, NULL, 10);
    return result;
}
