#include "sources/etw/lookout.h"

#include <stdlib.h>

#include "formats/kernel_event.h"
#include "sources/etw/ort_events.h"

/* The switches just before a creation say which threads are on a CPU when it begins. */
#define KEPT_NS (ORT_POOL_LEAD_NS + 150 * NS_PER_MS)
#define HISTORY_BYTES ((size_t)1 << 20)
#define KERNEL_PID 0

struct lookout {
    struct lookout_options options;
    uint64_t seen;
    int32_t pid; /* of the earliest creation so far, or 0 */
    int64_t created_ns;
    struct etw_loss loss; /* the latest */
    struct map histories; /* by pid: a queue of its process, thread and image events */
};

static void look_at(void *context, const struct etw_event *event)
{
    struct lookout *lookout = context;
    if (event->time_ns >= lookout->options.since_ns && event->time_ns < lookout->created_ns &&
        ort_event_begins_creation(event) &&
        lookout->options.is_new(lookout->options.context, event->pid)) {
        lookout->pid = event->pid;
        lookout->created_ns = event->time_ns;
    }
}

static void remember(struct lookout *lookout, const struct etw_event *event)
{
    struct kernel_event kernel;
    if (!kernel_event_read(event, &kernel) ||
        (kernel.kind != KERNEL_PROCESS && kernel.kind != KERNEL_THREAD &&
         kernel.kind != KERNEL_IMAGE))
        return;
    uint64_t key = (uint64_t)kernel.pid;
    if (kernel.kind == KERNEL_PROCESS && kernel.phase == KERNEL_ENDS) {
        event_queue_destroy(map_remove(&lookout->histories, key));
        return;
    }
    struct event_queue *history = map_get(&lookout->histories, key);
    if (!history && (kernel.phase == KERNEL_BEGINS || kernel.pid == KERNEL_PID)) {
        history = event_queue_create(HISTORY_BYTES);
        if (history && !map_put(&lookout->histories, key, history)) {
            event_queue_destroy(history);
            return;
        }
    }
    if (history)
        event_queue_push(history, event);
}

static void put_back(const struct lookout *lookout, int32_t pid, struct event_queue *queue)
{
    struct event_queue *history = map_get(&lookout->histories, (uint64_t)pid);
    if (!history)
        return;
    event_queue_collect(history, &(struct etw_loss){0});
    for (const struct etw_event *event; (event = event_queue_next(history, INT64_MAX));)
        event_queue_push(queue, event);
}

enum lookout_result lookout_step(struct lookout *lookout, struct event_queue *queue,
                                 struct newcomer *newcomer)
{
    struct etw_loss loss;
    int64_t complete_ns = event_queue_collect(queue, &loss);
    if (loss.events || loss.buffers || loss.overflows)
        lookout->loss = loss;
    event_queue_preview(queue, &lookout->seen, look_at, lookout);
    int64_t stale_ns = min_i64(complete_ns, lookout->created_ns) - KEPT_NS;
    for (const struct etw_event *event; (event = event_queue_next(queue, stale_ns));)
        remember(lookout, event);
    /* Until then, another CPU's buffer may hold an earlier event of the creation. */
    if (!lookout->pid || complete_ns < lookout->created_ns)
        return complete_ns == INT64_MAX ? LOOKOUT_ENDED : LOOKOUT_WAITING;

    int64_t lead_ns = NS_PER_MS + (lookout->options.has_switches ? ORT_POOL_LEAD_NS : 0);
    *newcomer = (struct newcomer){.pid = lookout->pid, .since_ns = lookout->created_ns - lead_ns};
    put_back(lookout, KERNEL_PID, queue);
    put_back(lookout, lookout->pid, queue);
    if (lookout->loss.until_ns >= newcomer->since_ns)
        event_queue_lose(queue, &lookout->loss);
    return LOOKOUT_FOUND;
}

struct lookout *lookout_create(const struct lookout_options *options)
{
    struct lookout *lookout = malloc(sizeof *lookout);
    if (lookout)
        *lookout = (struct lookout){.options = *options, .created_ns = INT64_MAX};
    return lookout;
}

void lookout_destroy(struct lookout *lookout)
{
    if (!lookout)
        return;
    struct event_queue *history;
    MAP_FOR_EACH (history, &lookout->histories)
        event_queue_destroy(history);
    map_free(&lookout->histories);
    free(lookout);
}
