/* How much of something came in each recent interval between a track's readings. */
#pragma once

#include "analysis/measure.h"
#include "base/array.h"

struct interval {
    int64_t start_ns, end_ns;
    double amount;
};

/* One that is all zeros is empty. Its intervals are in order, and leave out what is not known. */
struct tally {
    ARRAY(struct interval) intervals;
};

/* Adds the step from the series' previous sample to `next`: a counter's growth, or a gauge's
 * integral over seconds. False when out of memory. */
bool tally_add(struct tally *tally, const struct series *series, struct sample next);
/* The index of the first interval that ends after `time_ns`; or the count. */
size_t tally_after(const struct tally *tally, int64_t time_ns);
/* The amount in a stretch, at the rate of the part of it that is known; NAN if none is. */
double tally_during(const struct tally *tally, const struct interval *stretch);
/* Forgets the intervals that end at `time_ns` or before. */
void tally_forget(struct tally *tally, int64_t time_ns);

static inline double overlap_ns(const struct interval *interval, int64_t from_ns, int64_t to_ns)
{
    return (double)max_i64(min_i64(interval->end_ns, to_ns) - max_i64(interval->start_ns, from_ns),
                           0);
}
