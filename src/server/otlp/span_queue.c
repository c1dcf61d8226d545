#include "server/otlp/span_queue.h"

#include <stdlib.h>
#include <string.h>

#include "export/otlp/spans.h"
#include "os/random.h"
#include "server/otlp/chance.h"

/* A usual span takes half of this; one with a long error can take nine times as much. */
#define BYTES_PER_SPAN 1024
#define MAX_BATCH_BYTES ((size_t)1 << 20)

struct span_queue {
    const struct otlp_settings *settings;
    struct os_event *wake;
    struct os_mutex *lock;
    struct buffer spans, newest;
    size_t count, drops;
    uint64_t chances[2];
};

struct span_queue *span_queue_create(const struct otlp_settings *settings, struct os_event *wake,
                                     struct error *error)
{
    struct span_queue *queue = calloc(1, sizeof *queue);
    if (!queue || !(queue->lock = os_mutex_create())) {
        error_no_memory(error);
    } else if (os_random(queue->chances, sizeof queue->chances, error)) {
        queue->settings = settings;
        queue->wake = wake;
        return queue;
    }
    span_queue_destroy(queue);
    return NULL;
}

void span_queue_destroy(struct span_queue *queue)
{
    if (!queue)
        return;
    buffer_free(&queue->spans);
    buffer_free(&queue->newest);
    os_mutex_destroy(queue->lock);
    free(queue);
}

static bool store(struct span_queue *queue, const struct slow_inference *inference)
{
    size_t most = queue->settings->max_queued_spans;
    if (queue->count >= most || queue->spans.size >= most * BYTES_PER_SPAN)
        return false;
    struct otlp_span_ids ids;
    ids.trace[0] = chance_bits(&queue->chances[0]);
    ids.trace[1] = chance_bits(&queue->chances[1]);
    ids.span = chance_bits(&queue->chances[1]) | 1; /* 0 is no id */
    buffer_clear(&queue->newest);
    otlp_span_add(&queue->newest, inference, &ids);
    queue->spans.failed = false;
    if (queue->newest.failed || !buffer_reserve(&queue->spans, queue->newest.size))
        return false;
    buffer_add(&queue->spans, queue->newest.bytes, queue->newest.size);
    return true;
}

void span_queue_add(void *context, const struct slow_inference *inference)
{
    struct span_queue *queue = context;
    bool wakes = false;
    os_mutex_lock(queue->lock);
    if (chance_share(&queue->chances[0]) < queue->settings->span_share)
        wakes = store(queue, inference) ? ++queue->count == queue->settings->max_batch_spans
                                        : ++queue->drops == 1;
    os_mutex_unlock(queue->lock);
    if (wakes)
        os_event_signal(queue->wake);
}

bool span_queue_has_full_batch(struct span_queue *queue)
{
    os_mutex_lock(queue->lock);
    bool is_full = queue->count >= queue->settings->max_batch_spans;
    os_mutex_unlock(queue->lock);
    return is_full;
}

size_t span_queue_take(struct span_queue *queue, struct buffer *out)
{
    os_mutex_lock(queue->lock);
    struct buffer *spans = &queue->spans;
    size_t count = 0, size = 0;
    for (;
         count < queue->count && count < queue->settings->max_batch_spans && size < MAX_BATCH_BYTES;
         count++) {
        struct cursor item = cursor_over(spans->bytes + size, spans->size - size);
        cursor_varint(&item); /* its tag */
        cursor_block(&item);
        size = (size_t)(item.at - spans->bytes);
    }
    if (count) {
        buffer_add(out, spans->bytes, size);
        memmove(spans->bytes, spans->bytes + size, spans->size -= size);
        queue->count -= count;
    }
    os_mutex_unlock(queue->lock);
    return count;
}

size_t span_queue_take_drops(struct span_queue *queue)
{
    os_mutex_lock(queue->lock);
    size_t drops = queue->drops;
    queue->drops = 0;
    os_mutex_unlock(queue->lock);
    return drops;
}
