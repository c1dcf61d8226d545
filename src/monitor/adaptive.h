/* Chooses the sampling rate from what inferspy costs. It asks nothing of the OS. */
#pragma once

#include "base/common.h"

/* In percent of one core. All zeros leaves the rate alone. */
struct adaptive_bounds {
    double high_percent, low_percent;
    int min_hz;
};

struct adaptive {
    struct adaptive_bounds bounds;
    int wanted_hz, hz;
    double percent; /* the cost that brought the latest change */

    int64_t window_ns, window_cpu_ns; /* when the window began; 0 before the first reading */
    int streak; /* windows in a row above the high bound; or negated, under the low one */
    double least_percent, most_percent; /* in those */
    int patience;                       /* how many cheap windows it takes to climb */
    int64_t climbed_ns;                 /* 0 if the latest change was no climb */
};

struct adaptive adaptive_from(struct adaptive_bounds bounds, int wanted_hz);
/* Takes the CPU time used so far. True if `hz` has changed. */
bool adaptive_observe(struct adaptive *adaptive, int64_t now_ns, int64_t cpu_ns);
/* False while adaptive_observe() would ignore a reading. */
bool adaptive_is_due(const struct adaptive *adaptive, int64_t now_ns);
