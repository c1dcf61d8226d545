/* A value's lowest reading in each stretch of time, in fixed memory: the stretches widen as the
 * recording grows. What a collector frees again, or a run takes for a moment, leaves no mark. */
#pragma once

#include "timeline/records.h"

#define FLOOR_STRETCHES 128

/* One that is all zeros is empty. */
struct floors {
    int64_t origin_ns;
    int doublings;
    struct sample lowest[FLOOR_STRETCHES]; /* a time of 0 where there was no reading */
};

/* How it went from one time to another. The stretches that have readings are taken in six parts. */
struct climb {
    double amount, duration_ns; /* from the first part's floor to the last's; NAN if too few */
    double top;                 /* the last part's floor */
    double steady_amount;       /* at the pace of the median part; 0 unless every part rose */
};

void floors_add(struct floors *floors, struct sample sample);
struct climb floors_climb(const struct floors *floors, int64_t from_ns, int64_t to_ns);
