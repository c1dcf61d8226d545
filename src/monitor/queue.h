/* Activity that waits for its turn: it goes in as it arrives, and comes out in time order. */
#pragma once

#include "base/array.h"
#include "sources/activity.h"

struct queued {
    struct activity activity;
    uint64_t arrival; /* settles ties, so that a source's own order is kept */
    /* The copies that `activity` points into. Whoever keeps one sets it to NULL. */
    char *text;
    struct definition *facts;
};

/* All zeros is empty. */
struct queue {
    ARRAY(struct queued) heap;
    uint64_t arrivals;
};

/* Copies the activity with all that it points to. False when out of memory. */
bool queue_push(struct queue *queue, const struct activity *activity);
/* Takes the earliest, if it is no later than `until_ns`. Pass it to queued_free() afterwards. */
bool queue_pop(struct queue *queue, int64_t until_ns, struct queued *out);
void queued_free(struct queued *queued);
void queue_free(struct queue *queue);
