/* Samples each watched process, and sums them into the target's tracks. */
#include "sources/process/process.h"

#include <stdlib.h>

#include "base/array.h"
#include "os/clock.h"
#include "sources/process/reading.h"
#include "sources/track_set.h"

static const struct {
    enum metric metric;
    enum reading_parts part;
    bool is_counter;
    enum process_figure figure;
} sampled[] = {
    {METRIC_RSS, READ_SIZES, false, PROCESS_FIGURE_MEMORY},
    {METRIC_VMS, READ_SIZES, false, PROCESS_FIGURE_MEMORY},
    {METRIC_IO_READ, READ_DETAILS, true, PROCESS_FIGURE_IO},
    {METRIC_IO_WRITE, READ_DETAILS, true, PROCESS_FIGURE_IO},
    {METRIC_DISK_READ, READ_DETAILS, true, PROCESS_FIGURE_IO},
    {METRIC_DISK_WRITE, READ_DETAILS, true, PROCESS_FIGURE_IO},
    {METRIC_THREADS, READ_DETAILS, false, PROCESS_FIGURE_THREADS},
    {METRIC_PAGE_FAULTS, READ_DETAILS, true, PROCESS_FIGURE_MEMORY},
    {METRIC_MAJOR_FAULTS, READ_DETAILS, true, PROCESS_FIGURE_MEMORY},
    {METRIC_HANDLES, READ_DETAILS, false, PROCESS_FIGURE_HANDLES},
    {METRIC_PRIVATE_BYTES, READ_SIZES, false, PROCESS_FIGURE_MEMORY},
};

struct watched {
    int32_t pid;
    enum process_life life;
    bool was_read;
    bool has_past; /* a lasting recording took it when it was running already */
    struct process_reader *reader;
    struct process_reading reading;
    struct track_set tracks;
};

struct processes {
    struct source_context *context;
    /* Parents come before their children, so one pass never sees a child's counters twice: once as
     * its own, and once in the parent that has just reaped it. */
    ARRAY(struct watched *) list;
    struct lane details_lane, cpu_lane;
    struct track_set target;
    int64_t departed[METRIC_COUNT]; /* of processes that left their counters to no watched one */
    int64_t before[METRIC_COUNT];   /* what processes had counted before they were taken */
    int64_t highest[METRIC_COUNT];
};

static void emit(const struct processes *all, const struct activity *activity)
{
    all->context->activity.emit(all->context->activity.context, activity);
}

static void emit_end(const struct processes *all, int32_t pid, enum process_life life)
{
    /* The clock is read afresh, so that all that the process did comes before its end. */
    emit(all, &(struct activity){.kind = ACTIVITY_PROCESS_END,
                                 .pid = pid,
                                 .time_ns = os_clock_ns(),
                                 .lingers = life == PROCESS_ZOMBIE});
}

static void tell_left_out(const struct source_context *context)
{
    static const struct {
        enum process_figure figure;
        const char *what, *fix;
    } figures[] = {
        {PROCESS_FIGURE_CPU, "process CPU time", "add cpu to process.metrics"},
        {PROCESS_FIGURE_MEMORY, "process memory", "add memory to process.metrics"},
        {PROCESS_FIGURE_IO, "process I/O", "add io_counters to process.metrics"},
        {PROCESS_FIGURE_THREADS, "thread count", "add threads to process.metrics"},
        {PROCESS_FIGURE_HANDLES, "handles", "add handles to process.metrics"},
    };
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        if (context->options.process_left_out & figures[i].figure)
            recorder_unavailable(context->recorder, figures[i].what,
                                 "the configuration leaves it out", figures[i].fix);
}

static void *open_processes(struct source_context *context, struct error *error)
{
    struct processes *all = calloc(1, sizeof *all);
    if (!all) {
        error_no_memory(error);
        return NULL;
    }
    all->context = context;
    all->details_lane = lane_every(context, process_reader_details_period_ns(context, 0));
    all->cpu_lane = lane_every(context, NS_PER_S);
    all->target = (struct track_set){.recorder = context->recorder, .source = process_reader_name};
    for (size_t i = 0; i < METRIC_COUNT; i++)
        all->departed[i] = all->highest[i] = UNKNOWN;
    context->cpu_step_ns = process_reader_cpu_step_ns();
    tell_left_out(context);
    return all;
}

static void free_watched(struct watched *process)
{
    if (process)
        process_reader_close(process->reader);
    free(process);
}

static void watch(void *state, int32_t pid, int64_t since_ns)
{
    struct processes *all = state;
    if (!all->target.born_ns)
        all->target.born_ns = since_ns;
    struct process_reader *reader = process_reader_open(all->context, pid);
    struct watched *process = reader ? calloc(1, sizeof *process) : NULL;
    if (!process || !ARRAY_PUSH(all->list, process)) {
        process_reader_close(reader);
        free(process);
        emit_end(all, pid, PROCESS_GONE);
        return;
    }
    process->pid = pid;
    process->reader = reader;
    process->has_past = all->context->options.is_standing && since_ns == UNKNOWN;
    process->tracks = (struct track_set){.recorder = all->context->recorder,
                                         .pid = pid,
                                         .born_ns = since_ns,
                                         .source = process_reader_name};
    for (size_t i = 0; i < METRIC_COUNT; i++)
        process->reading.values[i] = UNKNOWN;
}

static bool is_due(const struct processes *all, enum reading_parts parts, size_t index)
{
    return (parts & sampled[index].part) == sampled[index].part &&
           !(all->context->options.process_left_out & sampled[index].figure);
}

static int64_t resolution_of(const struct processes *all, enum reading_parts part)
{
    return part == READ_DETAILS ? all->details_lane.period_ns : all->context->sample_period_ns;
}

/* Where context switches meter CPU time, a counter that is ahead of them is taken for time that
 * they missed. So it must not be dated before it was read, however long this thread was held up.
 * Nothing is metered after the last tick. */
static int64_t date_of_cpu_reading(const struct processes *all, const struct tick *tick)
{
    return all->context->has_switches && !tick->last ? os_clock_ns() : tick->now_ns;
}

static void record(const struct processes *all, struct watched *process, enum reading_parts parts,
                   const struct tick *tick)
{
    int64_t now_ns = tick->now_ns;
    const struct process_reading *reading = &process->reading;
    for (size_t i = 0; i < COUNT_OF(sampled); i++)
        if (is_due(all, parts, i))
            track_set_put(&process->tracks, sampled[i].metric, resolution_of(all, sampled[i].part),
                          now_ns, reading->values[sampled[i].metric]);
    if (!process->was_read)
        emit(all, &(struct activity){.kind = ACTIVITY_PROCESS_START,
                                     .pid = process->pid,
                                     .time_ns = now_ns,
                                     .start.parent_pid = reading->parent_pid});
    if (!(parts & READ_CPU))
        return;
    /* The name keeps the earlier date, so that an exec since then has the last word. */
    if ((parts & READ_DETAILS) && *reading->name)
        emit(all, &(struct activity){.kind = ACTIVITY_PROCESS_USAGE,
                                     .pid = process->pid,
                                     .time_ns = now_ns,
                                     .text = reading->name,
                                     .usage = {UNKNOWN, UNKNOWN, UNKNOWN}});
    emit(all, &(struct activity){.kind = ACTIVITY_PROCESS_USAGE,
                                 .pid = process->pid,
                                 .time_ns = date_of_cpu_reading(all, tick),
                                 .usage = {reading->values[METRIC_CPU_TIME], UNKNOWN, UNKNOWN}});
}

static void read_process(const struct processes *all, struct watched *process,
                         enum reading_parts parts, const struct tick *tick)
{
    enum process_life before = process->life;
    parts = process->was_read ? parts : READ_ALL;
    process->life = process_reader_read(process->reader, parts, &process->reading);
    if (before == PROCESS_ALIVE && process->life != PROCESS_GONE)
        record(all, process, process->life == PROCESS_ZOMBIE ? READ_ALL : parts, tick);
    process->was_read = true;
    if (process->life == before)
        return;
    if (before == PROCESS_ALIVE)
        track_set_retire(&process->tracks, tick->now_ns);
    emit_end(all, process->pid, process->life);
}

static int64_t with_descendants(const struct watched *process, enum metric metric)
{
    int64_t own = process->reading.values[metric];
    return own == UNKNOWN ? UNKNOWN : own + process->reading.inherited[metric];
}

static bool has_watched_heir(const struct processes *all, const struct watched *process)
{
    for (size_t i = 0; i < all->list.count; i++)
        if (all->list.items[i]->pid == process->reading.parent_pid)
            return all->list.items[i]->reading.inherits;
    return false;
}

static void discount_past(struct processes *all, struct watched *process)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        all->before[metric] += max_i64(with_descendants(process, metric), 0);
    process->has_past = false;
}

static void remove_gone(struct processes *all)
{
    for (size_t i = 0; i < all->list.count; i++) {
        const struct watched *process = all->list.items[i];
        if (process->life == PROCESS_GONE && !has_watched_heir(all, process))
            for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
                all->departed[metric] =
                    add_known(all->departed[metric], with_descendants(process, metric));
    }
    size_t kept = 0;
    for (size_t i = 0; i < all->list.count; i++) {
        if (all->list.items[i]->life == PROCESS_GONE)
            free_watched(all->list.items[i]);
        else
            all->list.items[kept++] = all->list.items[i];
    }
    all->list.count = kept;
}

static int64_t target_gauge(const struct processes *all, enum metric metric)
{
    int64_t sum = UNKNOWN;
    for (size_t i = 0; i < all->list.count; i++)
        if (all->list.items[i]->life == PROCESS_ALIVE)
            sum = add_known(sum, all->list.items[i]->reading.values[metric]);
    return sum;
}

/* The sum dips between a child's going and the next reading of its heir, so the highest holds. */
static int64_t target_counter(struct processes *all, enum metric metric)
{
    int64_t sum = all->departed[metric];
    for (size_t i = 0; i < all->list.count; i++)
        sum = add_known(sum, with_descendants(all->list.items[i], metric));
    if (sum != UNKNOWN)
        all->highest[metric] = max_i64(all->highest[metric], max_i64(sum - all->before[metric], 0));
    return all->highest[metric];
}

static void record_target(struct processes *all, enum reading_parts parts, const struct tick *tick)
{
    for (size_t i = 0; i < COUNT_OF(sampled); i++) {
        enum metric metric = sampled[i].metric;
        if (is_due(all, parts, i))
            track_set_put(&all->target, metric, resolution_of(all, sampled[i].part), tick->now_ns,
                          sampled[i].is_counter ? target_counter(all, metric)
                                                : target_gauge(all, metric));
    }
    if (parts & READ_CPU)
        emit(all,
             &(struct activity){.kind = ACTIVITY_TARGET_USAGE,
                                .time_ns = date_of_cpu_reading(all, tick),
                                .usage = {target_counter(all, METRIC_CPU_TIME), UNKNOWN, UNKNOWN}});
}

static void pace_lanes(struct processes *all)
{
    int64_t threads = target_gauge(all, METRIC_THREADS);
    if (threads == UNKNOWN)
        return;
    int64_t details_ns = process_reader_details_period_ns(all->context, threads);
    all->details_lane.period_ns = lane_every(all->context, details_ns).period_ns;
}

static void repeat_readings(struct processes *all, const struct tick *tick)
{
    for (size_t i = 0; i < all->list.count; i++)
        if (all->list.items[i]->life == PROCESS_ALIVE && all->list.items[i]->was_read)
            record(all, all->list.items[i], READ_SIZES, tick);
    record_target(all, READ_SIZES, tick);
}

static void sample(void *state, const struct tick *tick)
{
    struct processes *all = state;
    if (!tick->sample)
        return;
    if (tick->still) {
        repeat_readings(all, tick);
        return;
    }
    enum reading_parts parts = READ_SIZES;
    if (lane_is_due(&all->details_lane, tick))
        parts |= READ_DETAILS;
    /* Context switches give CPU time for nothing; the OS's counter then only backs them up. */
    if (!(all->context->options.process_left_out & PROCESS_FIGURE_CPU) &&
        (!all->context->has_switches || lane_is_due(&all->cpu_lane, tick)))
        parts |= READ_CPU;

    for (size_t i = 0; i < all->list.count; i++) {
        read_process(all, all->list.items[i], parts, tick);
        if (all->list.items[i]->has_past)
            discount_past(all, all->list.items[i]);
    }
    remove_gone(all);
    record_target(all, parts, tick);
    if (parts & READ_DETAILS)
        pace_lanes(all);
}

static void close_processes(void *state)
{
    struct processes *all = state;
    for (size_t i = 0; i < all->list.count; i++)
        free_watched(all->list.items[i]);
    free(all->list.items);
    free(all);
}

const struct source process_source = {
    .name = "process",
    .probe = process_reader_probe,
    .open = open_processes,
    .watch = watch,
    .sample = sample,
    .close = close_processes,
};
