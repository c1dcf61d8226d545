/* Hands the live session's CPU samples to the thread that names them. Like the session, there is
 * one in this program. Any thread may call these. */
#pragma once

#include "base/array.h"
#include "timeline/records.h"

struct tapped_sample {
    int64_t time_ns, weight_ns;
    int32_t pid, tid;
    size_t depth;
    uint64_t addresses[]; /* innermost first */
};

struct tapped_samples {
    ARRAY(struct tapped_sample *) all; /* the taker frees each, and the array */
    int64_t dropped;
};

/* The session's side. */

void sample_tap_set_flowing(bool flows);
/* False if nobody wants it, so that it is to be recorded as addresses. */
bool sample_tap_offer(const struct cpu_sample *sample);

/* The other side. */

/* From now on, keeps one sample for each period of a thread's CPU time. False if none flow. */
bool sample_tap_open(int64_t period_ns);
/* Refuses samples that are taken after that time. Earlier ones go on arriving for a while. */
void sample_tap_end_at(int64_t end_ns);
bool sample_tap_is_flowing(void);
struct tapped_samples sample_tap_collect(void);
/* As sample_tap_collect, for the last time. */
struct tapped_samples sample_tap_close(void);
