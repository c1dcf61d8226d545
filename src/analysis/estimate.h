/* Figures with 95% confidence intervals, from consecutive blocks of runs. docs/compare.md gives
 * the method. */
#pragma once

#include "base/histogram.h"

#define ESTIMATE_BLOCKS 20

/* Its interval reaches `below` and `above` from it, in natural logarithms. An unknown value is NAN.
 */
struct estimate {
    double value, below, above;
    double wander; /* the standard deviation of its slow changes, likewise */
};

#define ESTIMATE_UNKNOWN ((struct estimate){NAN, 0, 0, 0})

struct block_sum {
    double sum, count;
};

/* Both take ESTIMATE_BLOCKS blocks in the order of time, and pass over the empty ones. */
struct estimate estimate_mean(const struct block_sum *blocks);
/* `all` is the blocks merged. */
struct estimate estimate_percentile(const struct histogram *blocks, const struct histogram *all,
                                    double percent);

/* The last three are in percent, and NAN unless both values are positive. */
struct change {
    double before, after;
    double percent, low, high;
};

struct change estimate_change(struct estimate before, struct estimate after);
/* Between two sides' recordings. Enough of them, and as many on each side, are taken in pairs. */
struct change estimate_change_across(const struct estimate *before, size_t before_count,
                                     const struct estimate *after, size_t after_count,
                                     double drift);
/* 1 if it rose by more than noise explains, -1 if it fell so, and otherwise 0. */
int change_direction(const struct change *change);
