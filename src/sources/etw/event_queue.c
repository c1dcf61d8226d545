#include "sources/etw/event_queue.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "os/thread.h"

struct copy {
    struct etw_event event;
    uint8_t bytes[];
};

struct entry {
    int64_t time_ns;
    uint64_t arrival;
    struct copy *copy;
};

struct event_queue {
    size_t capacity_bytes;
    atomic_size_t used_bytes;

    struct os_mutex *mutex; /* for these four */
    ARRAY(struct entry) incoming;
    uint64_t arrivals;
    struct etw_loss loss;
    int64_t complete_ns;

    ARRAY(struct entry) sorted; /* the earliest last */
    uint64_t collected;
    struct copy *given;
};

static size_t size_of_copy(const struct etw_event *event)
{
    return sizeof(struct copy) + event->payload_size + event->schema_size +
           event->provider_traits_size;
}

static void free_copy(struct event_queue *queue, struct copy *copy)
{
    if (copy)
        atomic_fetch_sub(&queue->used_bytes, size_of_copy(&copy->event));
    free(copy);
}

static const uint8_t *append(uint8_t **end, const uint8_t *bytes, size_t size)
{
    if (!bytes)
        return NULL;
    *end += size;
    return memcpy(*end - size, bytes, size);
}

static struct copy *make_copy(struct event_queue *queue, const struct etw_event *event)
{
    size_t size = size_of_copy(event);
    bool fits = atomic_load(&queue->used_bytes) + size <= queue->capacity_bytes;
    struct copy *copy = fits ? malloc(size) : NULL;
    if (!copy)
        return NULL;
    atomic_fetch_add(&queue->used_bytes, size);
    uint8_t *end = copy->bytes;
    copy->event = *event;
    copy->event.payload = append(&end, event->payload, event->payload_size);
    copy->event.schema = append(&end, event->schema, event->schema_size);
    copy->event.provider_traits = append(&end, event->provider_traits, event->provider_traits_size);
    return copy;
}

void event_queue_lose(struct event_queue *queue, const struct etw_loss *loss)
{
    os_mutex_lock(queue->mutex);
    struct etw_loss *all = &queue->loss;
    bool is_first = !all->events && !all->buffers && !all->overflows;
    all->from_ns = is_first ? loss->from_ns : min_i64(all->from_ns, loss->from_ns);
    all->until_ns = max_i64(all->until_ns, loss->until_ns);
    all->events += loss->events;
    all->buffers += loss->buffers;
    all->overflows += loss->overflows;
    os_mutex_unlock(queue->mutex);
}

void event_queue_push(struct event_queue *queue, const struct etw_event *event)
{
    struct copy *copy = make_copy(queue, event);
    os_mutex_lock(queue->mutex);
    bool is_kept = copy && ARRAY_PUSH(queue->incoming,
                                      (struct entry){event->time_ns, queue->arrivals++, copy});
    os_mutex_unlock(queue->mutex);
    if (is_kept)
        return;
    free_copy(queue, copy);
    event_queue_lose(
        queue,
        &(struct etw_loss){.overflows = 1, .from_ns = event->time_ns, .until_ns = event->time_ns});
}

void event_queue_complete(struct event_queue *queue, int64_t until_ns)
{
    os_mutex_lock(queue->mutex);
    queue->complete_ns = max_i64(queue->complete_ns, until_ns);
    os_mutex_unlock(queue->mutex);
}

static int latest_first(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? 1 : -1;
    return (a->arrival < b->arrival) - (a->arrival > b->arrival);
}

int64_t event_queue_collect(struct event_queue *queue, struct etw_loss *loss)
{
    os_mutex_lock(queue->mutex);
    size_t count = queue->incoming.count;
    bool moves = count && ARRAY_RESERVE(queue->sorted, queue->sorted.count + count);
    if (moves) {
        memcpy(queue->sorted.items + queue->sorted.count, queue->incoming.items,
               count * sizeof(struct entry));
        queue->sorted.count += count;
        queue->collected = queue->arrivals;
        queue->incoming.count = 0;
    }
    int64_t complete_ns = queue->complete_ns;
    *loss = queue->loss;
    queue->loss = (struct etw_loss){0};
    os_mutex_unlock(queue->mutex);
    if (moves)
        qsort(queue->sorted.items, queue->sorted.count, sizeof(struct entry), latest_first);
    return complete_ns;
}

void event_queue_preview(struct event_queue *queue, uint64_t *seen,
                         void (*visit)(void *context, const struct etw_event *event), void *context)
{
    for (size_t i = *seen < queue->collected ? queue->sorted.count : 0; i-- > 0;)
        if (queue->sorted.items[i].arrival >= *seen)
            visit(context, &queue->sorted.items[i].copy->event);
    *seen = queue->collected;
}

const struct etw_event *event_queue_next(struct event_queue *queue, int64_t until_ns)
{
    free_copy(queue, queue->given);
    queue->given = NULL;
    if (!queue->sorted.count || queue->sorted.items[queue->sorted.count - 1].time_ns > until_ns)
        return NULL;
    queue->given = queue->sorted.items[--queue->sorted.count].copy;
    return &queue->given->event;
}

struct event_queue *event_queue_create(size_t capacity_bytes)
{
    struct event_queue *queue = calloc(1, sizeof *queue);
    if (!queue || !(queue->mutex = os_mutex_create())) {
        free(queue);
        return NULL;
    }
    queue->capacity_bytes = capacity_bytes;
    return queue;
}

void event_queue_destroy(struct event_queue *queue)
{
    if (!queue)
        return;
    for (size_t i = 0; i < queue->incoming.count; i++)
        free(queue->incoming.items[i].copy);
    for (size_t i = 0; i < queue->sorted.count; i++)
        free(queue->sorted.items[i].copy);
    free(queue->incoming.items);
    free(queue->sorted.items);
    free(queue->given);
    os_mutex_destroy(queue->mutex);
    free(queue);
}
