/* Carries events from ETW's thread to the sampler's, within a bound, and puts them in time order.
 */
#pragma once

#include "formats/etw_event.h"

/* What went missing between two times. */
struct etw_loss {
    int64_t events, buffers; /* in Windows */
    int64_t overflows;       /* events for which the queue had no room */
    int64_t from_ns, until_ns;
};

struct event_queue;

/* NULL when out of memory. */
struct event_queue *event_queue_create(size_t capacity_bytes);
/* Takes NULL. */
void event_queue_destroy(struct event_queue *queue);

/* Any thread may call these three. */
void event_queue_push(struct event_queue *queue, const struct etw_event *event);
void event_queue_lose(struct event_queue *queue, const struct etw_loss *loss);
/* Says that every event up to then has been pushed. */
void event_queue_complete(struct event_queue *queue, int64_t until_ns);

/* The rest is for one thread. */

/* Takes in what was pushed. Gives the losses since the last call, and returns the time up to which
 * the queue is complete. */
int64_t event_queue_collect(struct event_queue *queue, struct etw_loss *loss);
/* Shows the collected events that are new since `*seen`, which starts at 0, in no order. */
void event_queue_preview(struct event_queue *queue, uint64_t *seen,
                         void (*visit)(void *context, const struct etw_event *event),
                         void *context);
/* The earliest collected event, unless it is later than that; or NULL. It lasts until the next
 * call. */
const struct etw_event *event_queue_next(struct event_queue *queue, int64_t until_ns);
