#include "sources/etw/feed.h"

#include <stdlib.h>

#include "formats/kernel_event.h"
#include "sources/etw/kernel_events.h"
#include "sources/etw/ort_events.h"
#include "sources/etw/provider_counts.h"

/* A process with no session never answers a rundown. */
#define REPLAY_PATIENCE_NS (2 * NS_PER_S)
/* From a process's first replayed session to its last. */
#define REPLAY_LENGTH_NS (50 * NS_PER_MS)
/* How long a process is taken for none of ours, after which its pid may be another's. */
#define STRANGER_NS NS_PER_S

/* It outlives its process until that process's last event is through. */
struct watched {
    int32_t pid;
    bool is_alive; /* with `ended_ns` set, the pid is in use again */
    int64_t ended_ns;
    bool was_asked;
    int64_t replayed_ns; /* or 0 */
};

struct feed {
    struct source_context *context;
    struct map watched; /* by pid */
    struct ort_events *ort;
    struct kernel_events *kernel;
    struct provider_counts *counts;
    int64_t given_ns; /* events up to here are interpreted */
    int64_t counts_due_ns;
    bool has_started; /* events have reached the recording's start */
    bool saw_runtime;

    uint64_t previewed;
    int64_t held_until_ns; /* 0 once the hold is over */
    bool (*adopt)(void *context, int32_t pid);
    void *adopt_context;
    struct map strangers; /* by pid */
    int64_t strangers_due_ns;
};

static struct watched *find(const struct feed *feed, int32_t pid)
{
    return map_get(&feed->watched, (uint64_t)pid);
}

static bool is_watched(void *context, int32_t pid, int32_t parent_pid)
{
    (void)parent_pid;
    const struct feed *feed = context;
    return feed->has_started && find(feed, pid) != NULL;
}

void etw_feed_watch(struct feed *feed, int32_t pid)
{
    struct watched *process = find(feed, pid);
    if (!process) {
        process = calloc(1, sizeof *process);
        if (!process || !map_put(&feed->watched, (uint64_t)pid, process)) {
            free(process);
            recorder_unavailable(feed->context->recorder, "ETW events of some processes",
                                 "out of memory", "");
            return;
        }
    }
    process->pid = pid;
    process->is_alive = true;
}

void etw_feed_unwatch(struct feed *feed, int32_t pid, int64_t now_ns)
{
    struct watched *process = find(feed, pid);
    if (!process || !process->is_alive)
        return;
    process->is_alive = false;
    process->ended_ns = now_ns;
    if (!feed->ort)
        free(map_remove(&feed->watched, (uint64_t)pid));
}

/* False if that was the end of it. */
static bool outlives(struct feed *feed, struct watched *process, int64_t time_ns)
{
    if (!process->ended_ns || time_ns <= process->ended_ns)
        return true;
    ort_events_forget(feed->ort, process->pid);
    process->ended_ns = 0;
    if (process->is_alive)
        return true;
    free(map_remove(&feed->watched, (uint64_t)process->pid));
    return false;
}

static void sweep(struct feed *feed)
{
    struct watched *process;
    for (size_t position = 0; (process = map_next(&feed->watched, &position));)
        if (!outlives(feed, process, feed->given_ns))
            position--; /* the removal may have moved a later entry into this slot */
}

static void lose_switches(struct feed *feed, int64_t from_ns, int64_t until_ns)
{
    if (!feed->context->has_switches)
        return;
    feed->context->threads_need_reading = true;
    const struct activity_sink *sink = &feed->context->activity;
    /* Some still come in between, and what they say may have been undone unseen. */
    struct activity lost = {.kind = ACTIVITY_SWITCHES_LOST, .until_ns = until_ns};
    lost.time_ns = from_ns;
    sink->emit(sink->context, &lost);
    lost.time_ns = until_ns;
    sink->emit(sink->context, &lost);
}

static void note_loss(struct feed *feed, const struct etw_loss *loss, int64_t now_ns)
{
    const struct note notes[] = {
        {NOTE_DROPPED, now_ns, 0, loss->events, "ETW events"},
        {NOTE_DROPPED, now_ns, 0, loss->buffers, "buffers of ETW events"},
        {NOTE_DROPPED, now_ns, 0, loss->overflows, "ETW events that inferspy had no room for"},
    };
    for (size_t i = 0; i < COUNT_OF(notes); i++)
        if (notes[i].value)
            recorder_note(feed->context->recorder, &notes[i]);
    if (loss->events || loss->buffers || loss->overflows)
        lose_switches(feed, loss->from_ns, loss->until_ns);
}

static void take(struct feed *feed, const struct etw_event *event)
{
    /* Before the start, only the kernel's word on which threads exist and run is of use. */
    bool is_early = !feed->context->program && event->time_ns < feed->context->start_ns;
    if (!is_early && !feed->has_started) {
        feed->has_started = true;
        kernel_events_ask_again(feed->kernel, feed->context->start_ns);
    }
    if (!is_early)
        provider_counts_take(feed->counts, event);
    if (!guid_equal(&event->provider, &ort_provider)) {
        kernel_events_take(feed->kernel, event);
        return;
    }
    struct watched *process = find(feed, event->pid);
    if (process && !is_early && outlives(feed, process, event->time_ns))
        ort_events_take(feed->ort, event);
}

static void preview(void *context, const struct etw_event *event)
{
    struct feed *feed = context;
    if (!guid_equal(&event->provider, &ort_provider))
        return;
    if (!find(feed, event->pid) && !map_get(&feed->strangers, (uint64_t)event->pid)) {
        if (feed->adopt(feed->adopt_context, event->pid))
            etw_feed_watch(feed, event->pid);
        else
            map_put(&feed->strangers, (uint64_t)event->pid, feed);
    }
    struct watched *process = find(feed, event->pid);
    feed->saw_runtime |= process != NULL;
    if (!process || !feed->held_until_ns)
        return;
    ort_events_preview(feed->ort, event);
    if (!process->replayed_ns && ort_event_is_replay(event))
        process->replayed_ns = event->time_ns;
}

static bool has_every_replay(const struct feed *feed, int64_t complete_ns)
{
    const struct watched *process;
    MAP_FOR_EACH (process, &feed->watched)
        if (process->was_asked && process->is_alive &&
            (!process->replayed_ns || process->replayed_ns + REPLAY_LENGTH_NS > complete_ns))
            return false;
    return true;
}

/* Gives the time up to which events may be interpreted. */
static int64_t look_ahead(struct feed *feed, struct event_queue *queue, int64_t complete_ns,
                          int64_t now_ns)
{
    if (now_ns >= feed->strangers_due_ns) {
        map_free(&feed->strangers);
        feed->strangers_due_ns = now_ns + STRANGER_NS;
    }
    if (feed->adopt)
        event_queue_preview(queue, &feed->previewed, preview, feed);
    if (feed->held_until_ns &&
        (now_ns >= min_i64(feed->held_until_ns, feed->context->start_ns + FEED_LONGEST_DELAY_NS) ||
         (feed->held_until_ns != INT64_MAX && has_every_replay(feed, complete_ns))))
        feed->held_until_ns = 0;
    return feed->held_until_ns ? 0 : complete_ns;
}

void etw_feed_adopt_with(struct feed *feed, bool (*adopt)(void *context, int32_t pid),
                         void *context)
{
    feed->adopt = adopt;
    feed->adopt_context = context;
}

void etw_feed_hold(struct feed *feed)
{
    feed->held_until_ns = INT64_MAX;
}

void etw_feed_await_replays(struct feed *feed, const int32_t *pids, size_t count, int64_t now_ns)
{
    for (size_t i = 0; i < count; i++)
        if (find(feed, pids[i]))
            find(feed, pids[i])->was_asked = true;
    if (feed->held_until_ns)
        feed->held_until_ns = now_ns + REPLAY_PATIENCE_NS;
}

bool etw_feed_saw_runtime(const struct feed *feed)
{
    return feed->saw_runtime;
}

void etw_feed_advance(struct feed *feed, struct event_queue *queue, const struct tick *tick)
{
    struct etw_loss loss;
    int64_t until_ns = look_ahead(feed, queue, event_queue_collect(queue, &loss), tick->now_ns);
    until_ns = min_i64(until_ns, tick->now_ns - FEED_SHORTEST_DELAY_NS);
    until_ns = max_i64(until_ns, tick->now_ns - FEED_LONGEST_DELAY_NS);
    until_ns = tick->last ? INT64_MAX : max_i64(until_ns, feed->given_ns);
    note_loss(feed, &loss, tick->now_ns);

    bool switches_are_late = false;
    for (const struct etw_event *event; (event = event_queue_next(queue, until_ns));) {
        switches_are_late |= event->time_ns < feed->given_ns &&
                             kernel_group_of(&event->provider) == KERNEL_GROUP_THREAD;
        take(feed, event);
    }
    if (switches_are_late)
        lose_switches(feed, feed->given_ns, feed->given_ns);
    feed->given_ns = min_i64(until_ns, tick->now_ns);
    feed->context->activity_delay_ns = tick->now_ns - feed->given_ns;
    feed->context->sessions_without_hook |= ort_events_saw_session(feed->ort);
    if (!tick->drain)
        return;

    sweep(feed);
    kernel_events_advance(feed->kernel, feed->given_ns);
    if (tick->last)
        kernel_events_finish(feed->kernel, tick->now_ns);
    if (tick->last || tick->now_ns >= feed->counts_due_ns) {
        provider_counts_record(feed->counts);
        feed->counts_due_ns = tick->now_ns + NS_PER_S;
    }
}

bool etw_feed_begin(struct feed *feed, const struct etw_request *request, int64_t ticks_per_s)
{
    feed->kernel = kernel_events_create(
        feed->context, &(struct kernel_events_options){
                           .wants = is_watched, .context = feed, .ticks_per_s = ticks_per_s});
    feed->counts = provider_counts_create(feed->context->recorder, NULL);
    if (!feed->kernel || !feed->counts ||
        !(feed->ort = ort_events_create_for_watched(feed->context)))
        return false;
    for (size_t i = 0; i < request->provider_count; i++)
        provider_counts_name(feed->counts, &request->providers[i].guid, request->providers[i].name);
    return true;
}

struct feed *etw_feed_create(struct source_context *context)
{
    struct feed *feed = calloc(1, sizeof *feed);
    if (feed)
        *feed = (struct feed){.context = context, .has_started = context->program != NULL};
    return feed;
}

void etw_feed_destroy(struct feed *feed)
{
    if (!feed)
        return;
    struct watched *process;
    MAP_FOR_EACH (process, &feed->watched)
        free(process);
    map_free(&feed->watched);
    map_free(&feed->strangers);
    ort_events_destroy(feed->ort);
    kernel_events_destroy(feed->kernel);
    provider_counts_destroy(feed->counts);
    free(feed);
}
