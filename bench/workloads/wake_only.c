/* The limit for any sampler: wakes at HZ for SECONDS, does nothing, and prints µs of CPU a wake. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    long hz = strtol(arguments[1], NULL, 10);
    long wakes = hz * strtol(arguments[2], NULL, 10);
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    clock_t before = clock();
    for (long i = 0; i < wakes; i++) {
        due.tv_nsec += 1000000000 / hz;
        due.tv_sec += due.tv_nsec / 1000000000;
        due.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
    printf("%f\n", (double)(clock() - before) * 1e6 / CLOCKS_PER_SEC / (double)wakes);
    return 0;
}
