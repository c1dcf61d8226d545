/* How a value went over time, in fixed memory: its buckets widen as the recording grows. One that
 * is all zeros is empty. Times count from the start of the range. */
#pragma once

#include "base/common.h"

#define TREND_BUCKETS 256

struct trend {
    int doublings;
    struct {
        double sum, weight;
    } buckets[TREND_BUCKETS];
};

void trend_add_event(struct trend *trend, int64_t time_ns, double value);
/* For a value that held from one time to another. */
void trend_add_stretch(struct trend *trend, int64_t from_ns, int64_t to_ns, double value);

/* Splits `duration_ns` into `count` equal parts, and gives each one's mean: NAN if it is empty. */
void trend_means(const struct trend *trend, int64_t duration_ns, double *means, size_t count);
