#include "monitor/queue.h"

#include <stdlib.h>

#include "base/text.h"
#include "timeline/schema.h"

static bool comes_before(const struct queued *a, const struct queued *b)
{
    if (a->activity.time_ns != b->activity.time_ns)
        return a->activity.time_ns < b->activity.time_ns;
    return a->arrival < b->arrival;
}

static bool copy_referents(struct queued *queued)
{
    struct activity *activity = &queued->activity;
    if (activity->text && !(activity->text = queued->text = text_duplicate(activity->text)))
        return false;
    if (activity->kind == ACTIVITY_PROCESS_START && activity->start.labels) {
        queued->facts = definition_copy(
            &(struct definition){.kind = DEFINITION_PROCESS, .process = *activity->start.labels});
        activity->start.labels = queued->facts ? &queued->facts->process : NULL;
        return queued->facts != NULL;
    }
    bool has_facts =
        activity->kind == ACTIVITY_SESSION_BEGIN || activity->kind == ACTIVITY_SESSION_READY;
    if (!has_facts)
        return true;
    queued->facts = definition_copy(
        &(struct definition){.kind = DEFINITION_SESSION, .session = *activity->session.facts});
    activity->session.facts = queued->facts ? &queued->facts->session : NULL;
    return queued->facts != NULL;
}

bool queue_push(struct queue *queue, const struct activity *activity)
{
    struct queued queued = {.activity = *activity, .arrival = queue->arrivals++};
    if (!copy_referents(&queued) || !ARRAY_RESERVE(queue->heap, queue->heap.count + 1)) {
        queued_free(&queued);
        return false;
    }
    struct queued *heap = queue->heap.items;
    size_t at = queue->heap.count++;
    for (; at > 0 && comes_before(&queued, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = queued;
    return true;
}

bool queue_pop(struct queue *queue, int64_t until_ns, struct queued *out)
{
    struct queued *heap = queue->heap.items;
    if (queue->heap.count == 0 || heap[0].activity.time_ns > until_ns)
        return false;
    *out = heap[0];
    size_t count = --queue->heap.count;
    size_t at = 0;
    for (size_t child = 1; child < count; child = 2 * at + 1) {
        child += child + 1 < count && comes_before(&heap[child + 1], &heap[child]);
        if (!comes_before(&heap[child], &heap[count]))
            break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = heap[count];
    return true;
}

void queued_free(struct queued *queued)
{
    free(queued->text);
    free(queued->facts);
}

void queue_free(struct queue *queue)
{
    for (size_t i = 0; i < queue->heap.count; i++)
        queued_free(&queue->heap.items[i]);
    free(queue->heap.items);
    *queue = (struct queue){0};
}
