/* The part of a timeline that was asked for, and how much of the timeline has been seen. */
#pragma once

#include "timeline/decoder.h"

struct range {
    int64_t asked_from_ns, asked_to_ns; /* from the recording's start; to 0 is its end */
    /* The rest is on the timeline's clock. */
    int64_t origin_ns, from_ns, to_ns;
    int64_t kept_from_ns;    /* as in chunk_times; from_ns is no earlier */
    int64_t end_ns;          /* of the chunks so far */
    int64_t previous_end_ns; /* of those before the current one */
    int64_t gap_at_ns;       /* a moment in the latest stretch that no chunk covers; or 0 */
    bool has_origin;
};

struct range range_make(int64_t from_ns, int64_t to_ns);
void range_take_chunk(struct range *range, const struct chunk_times *times);
void range_take_recording(struct range *range, const struct recording_definition *recording);

static inline bool range_holds(const struct range *range, int64_t time_ns)
{
    return time_ns >= range->from_ns && time_ns < range->to_ns;
}

/* Where the range begins, from the recording's start. */
static inline int64_t range_offset_ns(const struct range *range)
{
    return range->from_ns - range->origin_ns;
}

/* The length of the part that the recording covers. */
int64_t range_duration_ns(const struct range *range);

/* True once the recording has reached the range. Otherwise `error`, if any, says why not. */
bool range_is_reached(const struct range *range, struct error *error);
