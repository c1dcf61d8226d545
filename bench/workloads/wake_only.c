/* The limit for any sampler: wakes HZ times a second and does nothing, until it is killed. */
#include <stdlib.h>
#include <time.h>

int main(int count, char **arguments)
{
    if (count != 2)
        return 2;
    long hz = strtol(arguments[1], NULL, 10);
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (;;) {
        due.tv_nsec += 1000000000 / hz;
        due.tv_sec += due.tv_nsec / 1000000000;
        due.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
}
