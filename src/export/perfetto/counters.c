#include "export/perfetto/counters.h"

#include <inttypes.h>
#include <string.h>

#include "export/page.h"

/* A counter that the OS moves in steps is averaged over this many, or its rate would only jump. */
#define STEPS_AVERAGED 10

static const struct shown_unit {
    const char *recorded;
    enum track_kind kind;
    const char *shown;
    double scale, offset;
} units[] = {
    {"ns", TRACK_COUNTER, "%", 100.0 / NS_PER_S, 0},
    {"uJ", TRACK_COUNTER, "W", 1e-6, 0},
    {"bytes", TRACK_COUNTER, "bytes/s", 1, 0},
    {"count", TRACK_COUNTER, "/s", 1, 0},
    {"0.01%", TRACK_GAUGE, "%", 0.01, 0},
    {"millicores", TRACK_GAUGE, "cores", 1e-3, 0},
    {"mK", TRACK_GAUGE, "degC", 1e-3, -273.15},
    {"uW", TRACK_GAUGE, "W", 1e-6, 0},
};

static struct shown_unit unit_of(const struct track_definition *track)
{
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (track->kind == units[i].kind && strcmp(track->unit, units[i].recorded) == 0)
            return units[i];
    }
    return (struct shown_unit){.shown = track->kind == TRACK_COUNTER ? "/s" : track->unit,
                               .scale = 1};
}

static uint64_t parent_of(const struct plot_context *context)
{
    static const char *const groups[] = {[SCOPE_SYSTEM] = "Machine",
                                         [SCOPE_CGROUP] = "Control group",
                                         [SCOPE_TARGET] = "Program",
                                         [SCOPE_COLLECTOR] = "inferspy"};
    const struct track_definition *track = context->track;
    const struct definition *owner = context->owner;
    struct packets *packets = context->packets;
    struct phrase name = {0};
    if (track->scope == SCOPE_PROCESS || track->scope == SCOPE_THREAD)
        return packets_task_track(packets, track->pid, track->tid);
    if (owner && owner->kind == DEFINITION_SESSION)
        return packets_group_track(packets, packets_task_track(packets, owner->session.pid, 0),
                                   owner->session.model);
    if (owner && owner->kind == DEFINITION_DEVICE)
        phrase_add(&name, "", "%s (%s)", owner->device.name, owner->device.key);
    else if ((uint64_t)track->scope < COUNT_OF(groups) && groups[track->scope])
        phrase_add(&name, "", "%s", groups[track->scope]);
    return packets_group_track(packets, 0, name.length ? name.text : "Other");
}

static void start_track(struct counter_plot *plot, const struct plot_context *context)
{
    const struct track_definition *track = context->track;
    struct shown_unit unit = unit_of(track);
    struct phrase name = {0};
    phrase_add(&name, "", "%s", track->name);
    if (*track->instance)
        phrase_add(&name, " ", "%s", track->instance);
    if (track->scope == SCOPE_SYSTEM && track->pid > 0) /* rivals often share a name */
        phrase_add(&name, " ", "%" PRId64, track->pid);
    if (track->scope == SCOPE_DEVICE_SHARE)
        phrase_add(&name, " ", "of the program");
    phrase_add(&name, " ", "(%s)", unit.shown);
    plot->track = packets_new_track(context->packets, parent_of(context), name.text, unit.shown);
    plot->scale = unit.scale;
    plot->offset = unit.offset;
}

/* Perfetto holds a value until the next. */
static void show(struct counter_plot *plot, const struct plot_context *context, int64_t time_ns,
                 double value)
{
    if (plot->track && value == plot->shown)
        return;
    if (!plot->track)
        start_track(plot, context);
    plot->shown = value;
    packets_counter(context->packets, plot->track, time_ns, value * plot->scale + plot->offset);
}

static void show_rate(struct counter_plot *plot, const struct plot_context *context)
{
    const struct range *range = context->range;
    struct sample start = plot->start, end = plot->latest;
    if (end.time_ns <= start.time_ns)
        return;
    plot->start = end;
    if (end.time_ns > range->from_ns && start.time_ns < range->to_ns)
        show(plot, context, max_i64(start.time_ns, range->from_ns),
             (double)((uint64_t)end.value - (uint64_t)start.value) * NS_PER_S /
                 (double)(end.time_ns - start.time_ns));
}

void counter_plot_add(struct counter_plot *plot, const struct plot_context *context,
                      struct sample sample)
{
    if (context->track->kind != TRACK_COUNTER) {
        if (range_holds(context->range, sample.time_ns))
            show(plot, context, sample.time_ns, (double)sample.value);
        return;
    }
    /* Nothing is known of an interval in which it stepped back. */
    if (!plot->has_start || sample.value < plot->latest.value) {
        show_rate(plot, context);
        plot->start = sample;
        plot->has_start = true;
    }
    plot->latest = sample;
    if ((sample.time_ns - plot->start.time_ns) / STEPS_AVERAGED >= context->track->step_ns)
        show_rate(plot, context);
}

void counter_plot_end(struct counter_plot *plot, const struct plot_context *context)
{
    if (!plot->has_start)
        return;
    show_rate(plot, context);
    /* Its last rate would otherwise seem to go on to the trace's end. */
    if (plot->track)
        show(plot, context, min_i64(plot->latest.time_ns, context->range->to_ns), 0);
}
