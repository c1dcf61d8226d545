/* A track that is defined with its first value, so that what is never read leaves no track. */
#pragma once

#include "sources/source.h"
#include "timeline/metrics.h"

/* What the values of one reading share. */
struct reading {
    struct recorder *recorder; /* NULL while probing */
    enum track_scope scope;
    const char *source, *instance;
    int64_t time_ns, resolution_ns, step_ns;
    bool restates; /* the resolution has changed, so tracks are defined again */
};

/* `*track` is 0 at first. UNKNOWN adds nothing. */
void meter_add(const struct reading *reading, uint32_t *track, enum metric metric, int64_t value);
/* Retires the track, if there is one. The next value begins another. */
void meter_end(const struct reading *reading, uint32_t *track);
