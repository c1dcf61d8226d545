/* A counter that the monitor derives. Its samples are written only while it changes, so an idle
 * thread costs nothing. All zeros is one that has not moved yet. */
#pragma once

#include "timeline/recorder.h"

struct series {
    uint32_t id;
    int64_t resolution_ns;
    int64_t value, written_ns; /* the last sample */
};

struct series_update {
    int64_t born_ns;  /* when it was 0 */
    int64_t still_ns; /* when it was last known to have its old value */
    int64_t now_ns, value;
};

/* True if series_define() must come before series_write(). */
static inline bool series_needs_definition(const struct series *series, int64_t resolution_ns)
{
    return series->resolution_ns != resolution_ns;
}

void series_define(struct series *series, struct recorder *recorder,
                   const struct track_definition *track);
void series_write(struct series *series, struct recorder *recorder,
                  const struct series_update *update);
/* Says that the value held until now, and ends the track. */
void series_retire(struct series *series, struct recorder *recorder, int64_t now_ns);
