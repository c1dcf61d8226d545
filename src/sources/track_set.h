/* The tracks of one process, or of the whole target. Each is defined by its first value. */
#pragma once

#include "timeline/metrics.h"
#include "timeline/recorder.h"

struct track_set {
    struct recorder *recorder;
    int32_t pid;     /* 0 for the whole target */
    int64_t born_ns; /* when its counters were 0; UNKNOWN if before the recording */
    const char *source;
    struct {
        uint32_t id;
        int64_t resolution_ns;
    } tracks[METRIC_COUNT];
};

/* An UNKNOWN value is left out. */
void track_set_put(struct track_set *set, enum metric metric, int64_t resolution_ns,
                   int64_t time_ns, int64_t value);
void track_set_retire(struct track_set *set, int64_t time_ns);

/* A sum of the values that are known: UNKNOWN until there is one. */
static inline int64_t add_known(int64_t sum, int64_t value)
{
    return value == UNKNOWN ? sum : max_i64(sum, 0) + value;
}
