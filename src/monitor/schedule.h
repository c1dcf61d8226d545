/* When the sampler wakes, what is due each time, and how many samples came late. */
#pragma once

#include "sources/source.h"

struct schedule {
    int64_t start_ns, tick_period_ns;
    int64_t ticks_per_sample, ticks_per_drain;
    int64_t next_tick, next_sample, next_drain; /* counted from the start */
    int64_t samples, late_samples;
};

struct schedule schedule_from(int64_t start_ns, int64_t sample_period_ns);
/* Goes on at another rate, after the sample at `now_ns`. */
void schedule_change(struct schedule *schedule, int64_t now_ns, int64_t sample_period_ns);
int64_t schedule_wake_ns(const struct schedule *schedule);
/* What is due on waking at `now_ns`. Samples that were missed are counted as late, not made up. */
struct tick schedule_tick(struct schedule *schedule, int64_t now_ns);
