/* split CPU_SECONDS: spends 70% of them in one function and 30% in another, and prints its
 * blocks of work a second of wall time. Build it without frame pointers. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A round is much longer than a sampling period, so that few samples give a steady share. */
#define TENTH_NS 20000000
#define STEPS 200000

#define APART __attribute__((noinline))

static volatile uint64_t sink;
static long blocks;

static int64_t now_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static inline __attribute__((always_inline)) void work(int tenths)
{
    int64_t end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + (int64_t)tenths * TENTH_NS;
    do {
        uint64_t value = sink;
        for (int i = 0; i < STEPS; i++)
            value = value * 6364136223846793005U + (value >> 33);
        sink = value;
        blocks++;
    } while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns);
}

APART static void seventy(void)
{
    work(7);
}

APART static void thirty(void)
{
    work(3);
}

APART static void one_round(void)
{
    seventy();
    thirty();
    sink++;
}

int main(int count, char **arguments)
{
    if (count != 2)
        return 2;
    int64_t start_ns = now_ns(CLOCK_MONOTONIC);
    while ((double)now_ns(CLOCK_THREAD_CPUTIME_ID) < strtod(arguments[1], NULL) * 1e9)
        one_round();
    printf("%f\n", (double)blocks * 1e9 / (double)(now_ns(CLOCK_MONOTONIC) - start_ns));
    return 0;
}
