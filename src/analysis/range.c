#include "analysis/range.h"

#define TIME_LIMIT_NS ((INT64_C(1) << 62) - 1)

/* A chunk is written at least once a second, so a longer silence means that the collector stalled.
 */
#define LONGEST_SILENCE_NS (1500 * NS_PER_MS)

static int64_t clamp_time(int64_t time_ns)
{
    return min_i64(max_i64(time_ns, 0), TIME_LIMIT_NS);
}

static void set_origin(struct range *range, int64_t origin_ns)
{
    range->origin_ns = clamp_time(origin_ns);
    range->from_ns = max_i64(range->origin_ns + range->asked_from_ns, range->kept_from_ns);
    range->to_ns = range->asked_to_ns ? range->origin_ns + range->asked_to_ns : INT64_MAX;
}

struct range range_make(int64_t from_ns, int64_t to_ns)
{
    struct range range = {.asked_from_ns = clamp_time(from_ns), .asked_to_ns = clamp_time(to_ns)};
    set_origin(&range, 0);
    return range;
}

void range_take_chunk(struct range *range, const struct chunk_times *times)
{
    int64_t end_ns = clamp_time(max_i64(times->last_ns, times->now_ns));
    if (!range->end_ns) {
        range->kept_from_ns = clamp_time(times->kept_from_ns);
        set_origin(range, range->has_origin ? range->origin_ns : times->first_ns);
    }
    if (range->end_ns && end_ns - range->end_ns > LONGEST_SILENCE_NS)
        range->gap_at_ns = end_ns - LONGEST_SILENCE_NS;
    range->gap_at_ns = max_i64(range->gap_at_ns, times->lost_at_ns);
    range->previous_end_ns = range->end_ns;
    range->end_ns = max_i64(range->end_ns, end_ns);
}

void range_take_recording(struct range *range, const struct recording_definition *recording)
{
    if (!range->has_origin && recording->start_ns >= 0)
        set_origin(range, recording->start_ns);
    range->has_origin = true;
}

int64_t range_duration_ns(const struct range *range)
{
    return max_i64(min_i64(range->to_ns, range->end_ns) - range->from_ns, 0);
}

bool range_is_reached(const struct range *range, struct error *error)
{
    if (range->to_ns <= range->kept_from_ns)
        return error_set(error,
                         "--to %.9g is outside the recording, whose first %.3f s were not kept",
                         (double)range->asked_to_ns / NS_PER_S,
                         (double)(range->kept_from_ns - range->origin_ns) / NS_PER_S);
    if (!range->asked_from_ns || range->end_ns > range->from_ns)
        return true;
    return error_set(error, "--from %.9g is outside the recording, which lasts %.3f s",
                     (double)range->asked_from_ns / NS_PER_S,
                     (double)max_i64(range->end_ns - range->origin_ns, 0) / NS_PER_S);
}
