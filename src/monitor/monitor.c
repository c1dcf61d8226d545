#include "monitor/monitor.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/map.h"
#include "monitor/join.h"
#include "monitor/roster.h"
#include "monitor/schedule.h"
#include "monitor/source_set.h"
#include "os/clock.h"
#include "os/machine.h"
#include "os/thread.h"
#include "sources/stacks/stacks.h"
#include "timeline/metrics.h"

/* With the delay and one drain, this keeps what a kill loses under a second. */
#define FLUSH_PERIOD_NS (700 * NS_PER_MS)

/* A process that has started or ended, of which the sources have yet to hear. */
struct change {
    int32_t pid;
    bool ended, gone;
    int64_t time_ns;
};

static char is_alive, has_ended;

struct monitor {
    struct monitor_options options;
    struct source_context context;
    struct source_set *sources;
    struct join *join;
    struct roster *roster; /* for a lasting recording */
    struct spool *spool;
    struct os_thread *sampler;
    struct os_event *wake; /* first to start, then to stop */
    atomic_bool stopping;
    int32_t target_pid;

    /* The sampler's own, while it runs. */
    struct schedule schedule;
    struct adaptive adaptive;
    int64_t flush_due_ns;
    ARRAY(struct tick) still_ticks; /* that the sources have yet to be given */
    struct map known;               /* by pid: &is_alive or &has_ended */
    ARRAY(struct change) changes;
    uint32_t cpu_track, samples_track, late_track;
};

static bool pass_to_spool(void *context, const uint8_t *chunk, size_t size)
{
    const struct monitor *monitor = context;
    return spool_push(monitor->spool, chunk, size);
}

static void note_change(struct monitor *monitor, const struct activity *activity)
{
    bool ended = activity->kind == ACTIVITY_PROCESS_END;
    struct change change = {activity->pid, ended, ended && !activity->lingers, activity->time_ns};
    if (!ended && activity->start.was_running)
        change.time_ns = UNKNOWN;
    if (!map_put(&monitor->known, (uint64_t)activity->pid, ended ? &has_ended : &is_alive) ||
        !ARRAY_PUSH(monitor->changes, change))
        recorder_unavailable(monitor->context.recorder, "some processes", "out of memory", "");
}

/* Only while the sources have yet to hear of that end, and to give what they have left. */
static bool starts_before_its_end(const struct monitor *monitor, const struct activity *start)
{
    for (size_t i = 0; i < monitor->changes.count; i++) {
        const struct change *change = &monitor->changes.items[i];
        if (change->pid == start->pid && change->ended)
            return start->time_ns < change->time_ns;
    }
    return false;
}

static void take_activity(void *context, const struct activity *activity)
{
    struct monitor *monitor = context;
    struct activity labelled;
    if (activity->kind == ACTIVITY_PROCESS_START) {
        const void *life = map_get(&monitor->known, (uint64_t)activity->pid);
        /* A process that was taken late may have reported earlier, and must start by then. */
        if (life == &has_ended && !(monitor->roster && starts_before_its_end(monitor, activity)))
            return;
        if (monitor->roster) {
            labelled = *activity;
            roster_enter(monitor->roster, &labelled);
            activity = &labelled;
        }
        if (!life)
            note_change(monitor, activity);
    } else if (activity->kind == ACTIVITY_PROCESS_END) {
        if (monitor->roster)
            roster_leave(monitor->roster, activity);
        note_change(monitor, activity);
    }
    join_add(monitor->join, activity);
}

/* Sources hear of changes between their calls, never during one. Telling them may add more. */
static void announce_changes(struct monitor *monitor)
{
    for (size_t i = 0; i < monitor->changes.count; i++) {
        struct change change = monitor->changes.items[i];
        if (change.ended)
            source_set_unwatch(monitor->sources, change.pid);
        else
            source_set_watch(monitor->sources, change.pid, change.time_ns);
        if (change.gone)
            map_remove(&monitor->known, (uint64_t)change.pid);
        if (change.gone && monitor->roster)
            roster_forget(monitor->roster, change.pid);
    }
    monitor->changes.count = 0;
}

static void sample_own_cost(struct monitor *monitor, int64_t now_ns, int64_t cpu_ns)
{
    struct recorder *recorder = monitor->context.recorder;
    if (!monitor->options.is_guest)
        recorder_sample(recorder, monitor->cpu_track, now_ns, cpu_ns);
    recorder_sample(recorder, monitor->samples_track, now_ns, monitor->schedule.samples);
    recorder_sample(recorder, monitor->late_track, now_ns, monitor->schedule.late_samples);
}

static bool is_flush_due(const struct monitor *monitor, int64_t now_ns)
{
    return now_ns + MONITOR_JOIN_DELAY_NS >= monitor->flush_due_ns;
}

static bool is_watched(const struct monitor *monitor)
{
    const struct monitor_options *options = &monitor->options;
    return options->is_watched && options->is_watched(options->watched_context);
}

static void flush(struct monitor *monitor, int64_t now_ns, bool last)
{
    if (last || is_flush_due(monitor, now_ns)) {
        sample_own_cost(monitor, now_ns, os_own_cpu_ns());
        monitor->flush_due_ns = now_ns + FLUSH_PERIOD_NS;
    }
    int64_t wall_ns = os_wall_clock_ns() - (os_clock_ns() - now_ns);
    recorder_flush(monitor->context.recorder, now_ns, wall_ns, last);
}

static void give_tick(struct monitor *monitor, const struct tick *tick)
{
    source_set_sample(monitor->sources, tick);
    /* After the sources, which know a member's children from their birth. */
    if (monitor->roster && tick->drain && !tick->last)
        roster_adopt(monitor->roster, os_clock_ns());
    announce_changes(monitor);
    if (tick->sample)
        join_add(monitor->join,
                 &(struct activity){.kind = ACTIVITY_SAMPLE, .time_ns = tick->now_ns});
}

static void sample_sources(struct monitor *monitor, const struct tick *tick)
{
    for (size_t i = 0; i < monitor->still_ticks.count; i++)
        give_tick(monitor, &monitor->still_ticks.items[i]);
    monitor->still_ticks.count = 0;
    give_tick(monitor, tick);
}

/* Most of a sample's cost is cold caches, so one with nothing to read waits for the next. */
static bool put_off(struct monitor *monitor, struct tick tick)
{
    tick.still = source_set_stood_still(monitor->sources);
    return tick.still && !tick.drain && ARRAY_PUSH(monitor->still_ticks, tick);
}

/* Right after a sample, so that none is waiting to be given at the old rate. */
static void adapt_rate(struct monitor *monitor, int64_t now_ns)
{
    struct adaptive *adaptive = &monitor->adaptive;
    int old_hz = adaptive->hz;
    if (!adaptive_is_due(adaptive, now_ns) || !adaptive_observe(adaptive, now_ns, os_own_cpu_ns()))
        return;
    monitor->context.sample_period_ns = NS_PER_S / adaptive->hz;
    schedule_change(&monitor->schedule, now_ns, monitor->context.sample_period_ns);
    bool dropped = adaptive->hz < old_hz;
    char text[96];
    snprintf(text, sizeof text, "from %d Hz: inferspy took %.2f%% of a core, %s %g%%", old_hz,
             adaptive->percent, dropped ? "over" : "under",
             dropped ? adaptive->bounds.high_percent : adaptive->bounds.low_percent);
    recorder_note(monitor->context.recorder,
                  &(struct note){NOTE_RATE_CHANGE, now_ns, 0, adaptive->hz, text});
}

static void run_sampler(void *argument)
{
    struct monitor *monitor = argument;
    os_event_wait(monitor->wake, OS_FOREVER);
    monitor->schedule = schedule_from(os_clock_ns(), monitor->context.sample_period_ns);
    monitor->adaptive = adaptive_from(monitor->options.adaptive, monitor->options.hz);
    while (!atomic_load(&monitor->stopping)) {
        struct tick tick = schedule_tick(&monitor->schedule, os_clock_ns());
        if (!put_off(monitor, tick))
            sample_sources(monitor, &tick);
        if (tick.drain && tick.sample)
            adapt_rate(monitor, tick.now_ns);
        if (tick.drain) {
            join_advance(monitor->join,
                         tick.now_ns - MONITOR_JOIN_DELAY_NS - monitor->context.activity_delay_ns);
            monitor->context.run_delay_ns = join_run_delay_ns(monitor->join);
            if (is_flush_due(monitor, tick.now_ns) || is_watched(monitor) ||
                recorder_is_full(monitor->context.recorder)) {
                join_checkpoint(monitor->join);
                flush(monitor, tick.now_ns, false);
            }
        }
        os_event_wait(monitor->wake, schedule_wake_ns(&monitor->schedule));
    }
}

struct monitor *monitor_create(const struct monitor_options *options, struct error *error)
{
    struct monitor *monitor = calloc(1, sizeof *monitor);
    if (monitor) {
        monitor->options = *options;
        monitor->wake = os_event_create();
        monitor->context = (struct source_context){
            .recorder = recorder_create(pass_to_spool, monitor),
            .activity = {take_activity, monitor},
            .options = options->sources,
            .sample_period_ns = NS_PER_S / options->hz,
            .program = options->program,
        };
        if (monitor->context.recorder)
            recorder_set_storage(monitor->context.recorder, options->retention,
                                 options->uncompressed);
        if (monitor->wake && monitor->context.recorder &&
            (monitor->sources = source_set_open(&monitor->context)))
            return monitor;
    }
    monitor_destroy(monitor);
    error_no_memory(error);
    return NULL;
}

static uint32_t define_own_track(const struct monitor *monitor, enum metric metric)
{
    struct track_definition track = metric_track(metric, SCOPE_COLLECTOR);
    track.resolution_ns = FLUSH_PERIOD_NS;
    track.source = "inferspy";
    return recorder_track(monitor->context.recorder, &track);
}

static uint32_t define_recording(const struct monitor *monitor, uint32_t id, int64_t start_ns)
{
    struct os_machine machine;
    os_machine_describe(&machine);
    const struct recording_definition recording = {
        .version = INFERSPY_VERSION,
        .os = machine.os,
        .os_release = machine.release,
        .architecture = machine.architecture,
        .cpu_count = machine.cpu_count,
        .start_ns = start_ns,
        .hz = monitor->options.hz,
        .target_pid = monitor->target_pid,
        .thread_source = monitor->context.thread_source,
    };
    return recorder_define(
        monitor->context.recorder,
        &(struct definition){.kind = DEFINITION_RECORDING, .id = id, .recording = recording});
}

static bool begin(struct monitor *monitor, const int32_t *pids, size_t count, int64_t start_ns,
                  struct error *error)
{
    monitor->target_pid = count ? pids[0] : (int32_t)UNKNOWN;
    monitor->context.start_ns = start_ns;
    monitor->join = join_create(&monitor->context, start_ns);
    monitor->spool = spool_start(monitor->options.output, monitor->options.output_context);
    if (monitor->join && monitor->spool)
        monitor->sampler = os_thread_start("sampler", run_sampler, monitor);
    if (!monitor->sampler)
        return error_set(error, "cannot start the sampler: out of memory or threads");

    /* Defined before any track, so that a reader knows the start when it meets them. */
    uint32_t recording = define_recording(monitor, 0, start_ns);
    if (monitor->options.is_guest)
        recorder_unavailable(monitor->context.recorder, "inferspy's overhead",
                             "as a library, it shares its CPU time with the program that uses it",
                             NULL);
    else
        monitor->cpu_track = define_own_track(monitor, METRIC_CPU_TIME);
    monitor->samples_track = define_own_track(monitor, METRIC_SAMPLES);
    monitor->late_track = define_own_track(monitor, METRIC_LATE_SAMPLES);
    for (size_t i = 0; i < count; i++)
        take_activity(monitor, &(struct activity){.kind = ACTIVITY_PROCESS_START,
                                                  .pid = pids[i],
                                                  .time_ns = start_ns,
                                                  .start.was_running = !monitor->options.program});
    if (monitor->roster)
        roster_adopt(monitor->roster, start_ns);
    announce_changes(monitor);
    define_recording(monitor, recording, start_ns);
    /* Arming probes is dear, and no part of what a sample costs. */
    sample_own_cost(monitor, start_ns, os_own_cpu_ns());
    return true;
}

bool monitor_watch(struct monitor *monitor, int32_t pid, struct error *error)
{
    return begin(monitor, &pid, 1, os_clock_ns(), error);
}

bool monitor_attach(struct monitor *monitor, const int32_t *pids, size_t count, int64_t start_ns,
                    struct error *error)
{
    return begin(monitor, pids, count, start_ns, error);
}

bool monitor_stand(struct monitor *monitor, const struct target_rules *rules, struct error *error)
{
    if (*monitor->context.hook_socket_failure.text)
        return error_set(error, "%s", monitor->context.hook_socket_failure.text);
    monitor->roster = roster_create(rules, &monitor->context);
    return monitor->roster ? begin(monitor, NULL, 0, os_clock_ns(), error)
                           : error_set(error, "cannot look for targets: out of memory or threads");
}

const char *monitor_tracing_failure(const struct monitor *monitor, const char **fix)
{
    *fix = monitor->context.tracing_fix.text;
    return *monitor->context.tracing_failure.text ? monitor->context.tracing_failure.text : NULL;
}

void monitor_adopt(struct monitor *monitor, int32_t pid)
{
    roster_ask(monitor->roster, pid);
}

void monitor_start(struct monitor *monitor)
{
    source_set_start_background(monitor->sources);
    os_event_signal(monitor->wake);
}

void monitor_mark(struct monitor *monitor, const struct mark *mark)
{
    recorder_mark(monitor->context.recorder, mark);
}

bool monitor_start_stacks(struct monitor *monitor, int hz, int64_t duration_ns, struct error *error)
{
    if (!monitor->context.stacks)
        return error_no_memory(error);
    const struct monitor_options *options = &monitor->options;
    if (!hz)
        hz = options->profile_hz ? options->profile_hz : STACKS_DEFAULT_HZ;
    if (!duration_ns)
        duration_ns = options->profile_ns ? options->profile_ns : STACKS_DEFAULT_NS;
    return stacks_start(monitor->context.stacks, hz, os_clock_ns() + duration_ns, error);
}

int64_t monitor_stacks_until_ns(const struct monitor *monitor)
{
    return monitor->context.stacks ? stacks_until_ns(monitor->context.stacks) : 0;
}

static void stop_sampler(struct monitor *monitor)
{
    if (!monitor->sampler)
        return;
    atomic_store(&monitor->stopping, true);
    os_event_signal(monitor->wake);
    os_thread_join(monitor->sampler);
    monitor->sampler = NULL;
}

void monitor_stop(struct monitor *monitor, const struct note *ending)
{
    stop_sampler(monitor);
    source_set_stop_background(monitor->sources);
    int64_t now_ns = os_clock_ns();
    monitor->schedule.samples++;
    sample_sources(monitor, &(struct tick){now_ns, .sample = true, .drain = true, .last = true});
    join_finish(monitor->join, now_ns);
    monitor->join = NULL;
    while (source_set_finish(monitor->sources))
        if (recorder_is_full(monitor->context.recorder))
            flush(monitor, now_ns, false);

    struct note note = *ending;
    note.time_ns = now_ns;
    note.pid = monitor->target_pid;
    recorder_note(monitor->context.recorder, &note);
    flush(monitor, now_ns, true);
    spool_finish(monitor->spool);
    monitor->spool = NULL;
}

void monitor_destroy(struct monitor *monitor)
{
    if (!monitor)
        return;
    stop_sampler(monitor);
    source_set_close(monitor->sources);
    roster_destroy(monitor->roster);
    join_finish(monitor->join, 0);
    spool_finish(monitor->spool);
    recorder_destroy(monitor->context.recorder);
    os_event_destroy(monitor->wake);
    map_free(&monitor->context.hooked);
    map_free(&monitor->known);
    free(monitor->changes.items);
    free(monitor->still_ticks.items);
    free(monitor);
}

void monitor_probe(const struct probe_sink *sink)
{
    size_t count;
    const struct source *const *sources = sources_of_this_os(&count);
    for (size_t i = 0; i < count; i++)
        if (sources[i]->probe)
            sources[i]->probe(sink);
}
