/*
 * Turns the Windows kernel's classic events into activity and records: processes, threads and
 * their names, images, CPU samples with their stacks, and context switches. It serves a live
 * session and a trace file alike. Events must come in time order, on the thread that may give
 * activity. Switches are given only while context->has_switches is set, which is the caller's job.
 */
#pragma once

#include "formats/etw_event.h"
#include "sources/source.h"

/* Missing switches show only at a CPU's next one, and are then dated back by at most this. */
#define KERNEL_EVENTS_HINDSIGHT_NS (250 * NS_PER_MS)

struct kernel_events_options {
    /* The processes that matter. Until it says yes, it is asked again at each event of that
     * process, so a process may be taken up late. `parent_pid` is 0 if not known. */
    bool (*wants)(void *context, int32_t pid, int32_t parent_pid);
    void *context;
    /* Of the events' raw time stamps, by which a stack names its sample. */
    int64_t ticks_per_s;

    /* The rest is for a trace file; a live session leaves it 0. */

    /* No other source follows the processes, so their lives and the machine's busy time are given
     * here too, and so is CPU time estimated from samples where there are no switches. */
    bool stands_alone;
    int64_t sample_interval_ns;      /* until an event states it; 0 if there are no samples */
    int64_t origin_ticks, origin_ns; /* one moment, on the trace's clock and the timeline's */
    int32_t cpu_count;
};

struct kernel_events;

/* NULL when out of memory. `context` must outlive it. */
struct kernel_events *kernel_events_create(struct source_context *context,
                                           const struct kernel_events_options *options);
/* Takes any event, and passes over those of other providers. */
void kernel_events_take(struct kernel_events *events, const struct etw_event *event);
/* Takes an event that a program wrote, which shows that its thread lives and is on that CPU. */
void kernel_events_meet(struct kernel_events *events, const struct etw_event *event);
/* Asks `wants` about every process now, and not only at its next event. */
void kernel_events_ask_again(struct kernel_events *events, int64_t time_ns);
/* Says that all events up to then were given. Samples wait here for their stacks, so call it at
 * each drain; one that stands alone wants it once in each sample period. */
void kernel_events_advance(struct kernel_events *events, int64_t now_ns);
/* Records the samples that still wait, so call it before the last flush. */
void kernel_events_finish(struct kernel_events *events, int64_t end_ns);
/* Takes NULL too. The recorder must still be there. */
void kernel_events_destroy(struct kernel_events *events);
