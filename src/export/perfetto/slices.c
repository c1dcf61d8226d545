#include "export/perfetto/slices.h"

#include <stdlib.h>

#define LANES_MAX 1024

/* A track, with the ends of the slices that are open on it, outermost first. */
struct lane {
    uint64_t track;
    ARRAY(int64_t) ends;
};

struct lanes {
    struct lane items[LANES_MAX];
    size_t count;
};

bool slices_add(struct slices *slices, uint64_t track, enum slice_role role, int64_t start_ns,
                int64_t end_ns)
{
    const struct slice slice = {
        .track = track,
        .start_ns = start_ns,
        .end_ns = end_ns,
        .fields_at = (uint32_t)slices->fields_taken,
        .fields_size = (uint32_t)(slices->fields.size - slices->fields_taken),
        .role = role,
    };
    slices->fields_taken = slices->fields.size;
    return !slices->fields.failed && ARRAY_PUSH(slices->list, slice);
}

size_t slices_bytes(const struct slices *slices)
{
    return slices->list.count * sizeof(struct slice) + slices->fields.size;
}

static int outermost_first(const void *left, const void *right)
{
    const struct slice *a = left, *b = right;
    if (a->track != b->track)
        return a->track < b->track ? -1 : 1;
    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns ? -1 : 1;
    if (a->role != b->role)
        return a->role < b->role ? -1 : 1;
    if (a->end_ns != b->end_ns)
        return a->end_ns > b->end_ns ? -1 : 1;
    /* What holds another ends after it, and so is recorded after it. */
    return (a->fields_at < b->fields_at) - (a->fields_at > b->fields_at);
}

static int64_t innermost_end(const struct lane *lane)
{
    return lane->ends.count ? lane->ends.items[lane->ends.count - 1] : INT64_MAX;
}

static void close_up_to(struct lane *lane, struct packets *packets, int64_t time_ns)
{
    while (lane->ends.count && innermost_end(lane) <= time_ns)
        packets_event(packets, lane->track, TYPE_END, lane->ends.items[--lane->ends.count], NULL,
                      0);
}

/* NULL if all are taken. */
static struct lane *find_lane(struct lanes *lanes, struct packets *packets,
                              const struct slice *slice)
{
    int64_t slack_ns = slice->role == ROLE_OPERATOR ? OPERATOR_ROUNDING_NS : 0;
    for (size_t i = 0; i < LANES_MAX; i++) {
        struct lane *lane = &lanes->items[i];
        if (i == lanes->count) {
            lane->track =
                i ? packets_new_track(packets, slice->track, "overlapping", NULL) : slice->track;
            lanes->count++;
        }
        close_up_to(lane, packets, slice->start_ns);
        if (!lane->ends.count ||
            (slice->role != ROLE_ALONE && slice->end_ns - slack_ns <= innermost_end(lane)))
            return lane;
    }
    return NULL;
}

static void close_all(struct lanes *lanes, struct packets *packets)
{
    for (size_t i = 0; i < lanes->count; i++)
        close_up_to(&lanes->items[i], packets, INT64_MAX);
    lanes->count = 0;
}

void slices_write(struct slices *slices, struct packets *packets)
{
    if (!slices->list.count)
        return;
    struct lanes lanes = {0};
    qsort(slices->list.items, slices->list.count, sizeof(struct slice), outermost_first);
    for (size_t i = 0; i < slices->list.count && packets_are_fine(packets); i++) {
        const struct slice *slice = &slices->list.items[i];
        if (i && slice->track != slice[-1].track)
            close_all(&lanes, packets);
        bool is_instant = slice->role == ROLE_ALONE && slice->start_ns == slice->end_ns;
        struct lane *lane = is_instant ? NULL : find_lane(&lanes, packets, slice);
        packets_event(packets, lane ? lane->track : slice->track, lane ? TYPE_BEGIN : TYPE_INSTANT,
                      slice->start_ns, slices->fields.bytes + slice->fields_at, slice->fields_size);
        if (lane) {
            int64_t end_ns = min_i64(slice->end_ns, innermost_end(lane));
            packets->out_of_memory |= !ARRAY_PUSH(lane->ends, end_ns);
        }
    }
    close_all(&lanes, packets);
    for (size_t i = 0; i < LANES_MAX; i++)
        free(lanes.items[i].ends.items);
}

void slices_free(struct slices *slices)
{
    free(slices->list.items);
    buffer_free(&slices->fields);
}
