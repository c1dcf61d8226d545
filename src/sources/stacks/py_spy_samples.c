#include "sources/stacks/py_spy_samples.h"

#include <stdlib.h>

#include "base/map.h"
#include "base/text.h"

struct python_thread {
    int32_t tid;
    int64_t changed_ns; /* 0 once a sample has taken that time */
    /* Outermost first, after one that stands for the thread. */
    ARRAY(const struct py_spy_change *) frames;
    size_t lost_frames; /* pushed when out of memory */
};

struct replay {
    const struct py_spy_trace *trace;
    const struct py_spy_stretch *stretch;
    int64_t origin_ns;
    struct map by_python_id, by_tid;
    size_t nameless_threads;
};

static const char *text_at(const struct replay *replay, size_t offset)
{
    return (const char *)replay->trace->text.bytes + offset;
}

static void apply_change(struct replay *replay, const struct py_spy_change *change)
{
    struct python_thread *thread = map_get(&replay->by_python_id, change->thread);
    if (!thread) {
        thread = calloc(1, sizeof *thread);
        if (!thread || !map_put(&replay->by_python_id, change->thread, thread)) {
            free(thread);
            return;
        }
    }
    thread->changed_ns = replay->origin_ns + change->time_ns;
    if (!change->is_push) {
        if (thread->lost_frames)
            thread->lost_frames--;
        else if (thread->frames.count)
            thread->frames.count--;
        return;
    }
    /* A new thread can take over the Python id of one that has ended. */
    if (!thread->frames.count) {
        thread->tid = py_spy_thread_id(text_at(replay, change->function), replay->stretch->pid);
        replay->nameless_threads += !thread->tid;
        map_put(&replay->by_tid, (uint64_t)thread->tid, thread);
    }
    if (thread->lost_frames || !ARRAY_PUSH(thread->frames, change))
        thread->lost_frames++;
}

static void record_period(const struct replay *replay, struct recorder *recorder,
                          const struct cpu_period *period)
{
    struct python_thread *thread = map_get(&replay->by_tid, (uint64_t)period->tid);
    if (!thread || thread->tid != period->tid || thread->frames.count < 2)
        return;
    struct stack_frame frames[STACK_MAX_FRAMES];
    struct stack_sample sample = {.time_ns = period->time_ns,
                                  .weight_ns = replay->stretch->period_ns,
                                  .pid = replay->stretch->pid,
                                  .tid = period->tid,
                                  .frames = frames};
    /* The moment at which the stack was really seen is the better one. */
    if (period->time_ns - thread->changed_ns < 2 * sample.weight_ns)
        sample.time_ns = thread->changed_ns;
    thread->changed_ns = 0;
    for (size_t i = thread->frames.count - 1; i > 0 && sample.frame_count < STACK_MAX_FRAMES; i--) {
        const struct py_spy_change *frame = thread->frames.items[i];
        const char *file = text_at(replay, frame->file);
        frames[sample.frame_count++] =
            (struct stack_frame){text_at(replay, frame->function), text_file_name(file), file,
                                 frame->line, FRAME_PYTHON};
    }
    recorder_stack(recorder, &sample);
}

static int compare_periods(const void *one, const void *other)
{
    const struct cpu_period *a = one, *b = other;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

size_t py_spy_record_samples(struct recorder *recorder, const struct py_spy_trace *trace,
                             struct py_spy_stretch *stretch)
{
    if (!trace->changes.count || !stretch->periods.count)
        return 0;
    const struct py_spy_change *change = trace->changes.items, *end = change + trace->changes.count;
    /* py-spy reads its clock for the last time just before it writes. */
    struct replay replay = {
        .trace = trace,
        .stretch = stretch,
        .origin_ns = max_i64(stretch->launched_ns, stretch->wrote_ns - end[-1].time_ns),
    };
    qsort(stretch->periods.items, stretch->periods.count, sizeof(struct cpu_period),
          compare_periods);
    for (size_t i = 0; i < stretch->periods.count; i++) {
        const struct cpu_period *period = &stretch->periods.items[i];
        /* py-spy notices a change one period after it, on average. */
        int64_t seen_ns = period->time_ns + stretch->period_ns;
        for (; change < end && replay.origin_ns + change->time_ns <= seen_ns; change++)
            apply_change(&replay, change);
        record_period(&replay, recorder, period);
    }
    struct python_thread *thread;
    MAP_FOR_EACH (thread, &replay.by_python_id) {
        free(thread->frames.items);
        free(thread);
    }
    map_free(&replay.by_python_id);
    map_free(&replay.by_tid);
    return replay.nameless_threads;
}
