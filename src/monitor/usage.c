#include "monitor/usage.h"

#include "timeline/metrics.h"

void usage_touch(struct join *join, struct usage *usage)
{
    if (!usage->moving_index && ARRAY_PUSH(join->moving, usage))
        usage->moving_index = join->moving.count;
}

static void stop_moving(struct join *join, struct usage *usage)
{
    if (!usage->moving_index)
        return;
    join->moving.items[join->moving.count - 1]->moving_index = usage->moving_index;
    ARRAY_SWAP_REMOVE(join->moving, usage->moving_index - 1);
    usage->moving_index = 0;
}

void usage_count_from_first_reading(struct usage *usage)
{
    usage->base_cpu_ns = usage->base_wait_ns = usage->base_switches = UNKNOWN;
}

int64_t usage_lead(int64_t reading, int64_t metered, int64_t *base)
{
    if (reading == UNKNOWN)
        return 0;
    if (*base == UNKNOWN)
        *base = max_i64(0, reading - metered);
    return max_i64(0, reading - *base - metered);
}

void usage_raise_cpu(struct join *join, struct usage *usage, int64_t cpu_ns)
{
    meter_advance(&usage->meter, join->now_ns);
    int64_t lead_ns = usage_lead(cpu_ns, usage->meter.cpu_ns, &usage->base_cpu_ns);
    if (cpu_ns == UNKNOWN || (!lead_ns && usage->cpu_was_read))
        return;
    usage->cpu_was_read = true;
    usage->meter.cpu_ns += lead_ns;
    usage_touch(join, usage);
}

static void write_series(struct join *join, struct series *series, struct track_definition *track,
                         int64_t born_ns, int64_t value)
{
    const struct source_context *context = join->context;
    if (context->options.process_left_out & PROCESS_FIGURE_CPU)
        return;
    if (series_needs_definition(series, track->resolution_ns)) {
        track->step_ns = context->has_switches ? 0 : context->cpu_step_ns;
        series_define(series, join->recorder, track);
    }
    bool every_sample = track->resolution_ns <= context->sample_period_ns;
    series_write(
        series, join->recorder,
        &(struct series_update){
            .born_ns = born_ns,
            .still_ns = every_sample ? join->sampled_ns : join->now_ns - track->resolution_ns,
            .now_ns = join->now_ns,
            .value = value,
        });
}

void usage_write_series(struct join *join, struct series *series, struct track_definition track,
                        int64_t born_ns, int64_t value)
{
    const struct source_context *context = join->context;
    track.resolution_ns = context->has_switches ? context->sample_period_ns : join->poll_period_ns;
    track.source = context->thread_source;
    write_series(join, series, &track, born_ns, value);
}

static void write_metric(struct join *join, struct usage *usage, struct series *series,
                         enum metric metric, int64_t value)
{
    /* These tracks exist even at 0, to tell "none" from "not measured". */
    bool is_measured = (usage->scope == SCOPE_TARGET && join->context->has_switches) ||
                       (metric == METRIC_CPU_TIME && usage->cpu_was_read);
    if (value == series->value && (series->id || !is_measured))
        return;
    struct track_definition track = metric_track(metric, usage->scope);
    track.pid = usage->pid;
    track.tid = usage->tid;
    if (join->context->has_switches || metric != METRIC_CPU_TIME || usage->scope == SCOPE_THREAD) {
        usage_write_series(join, series, track, usage->born_ns, value);
        return;
    }
    track.resolution_ns = join->context->sample_period_ns;
    track.source =
        join->context->process_source ? join->context->process_source : "process CPU clock";
    write_series(join, series, &track, usage->born_ns, value);
}

static void write_usage(struct join *join, struct usage *usage)
{
    meter_advance(&usage->meter, join->now_ns);
    write_metric(join, usage, &usage->cpu, METRIC_CPU_TIME, usage->meter.cpu_ns);
    write_metric(join, usage, &usage->wait, METRIC_CPU_WAIT, usage->meter.wait_ns);
    if (usage->scope != SCOPE_THREAD)
        write_metric(join, usage, &usage->switches, METRIC_CONTEXT_SWITCHES, usage->meter.switches);
}

void usage_sample_all(struct join *join)
{
    for (size_t i = join->moving.count; i-- > 0;) {
        struct usage *usage = join->moving.items[i];
        write_usage(join, usage);
        if (!usage->meter.running && !usage->meter.waiting)
            stop_moving(join, usage);
    }
    /* The target's CPU time is never left out, so that a live view sees it go idle. */
    struct series *cpu = &join->target.cpu;
    if (cpu->id)
        series_write(cpu, join->recorder,
                     &(struct series_update){.now_ns = join->now_ns, .value = cpu->value});
}

void usage_retire(struct join *join, struct usage *usage)
{
    write_usage(join, usage);
    stop_moving(join, usage);
    series_retire(&usage->cpu, join->recorder, join->now_ns);
    series_retire(&usage->wait, join->recorder, join->now_ns);
    series_retire(&usage->switches, join->recorder, join->now_ns);
}
