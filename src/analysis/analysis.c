/* Hands each record to the statistics that it belongs to. */
#include "analysis/analysis.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/kept_definitions.h"
#include "analysis/ledger.h"
#include "analysis/notes.h"
#include "analysis/status_window.h"
#include "analysis/summary.h"
#include "base/text.h"
#include "timeline/schema.h"

#define CPUS_KEPT 4096
/* By then the readings that enclose a run have arrived. */
#define SETTLING_NS (2 * NS_PER_S)

struct track {
    struct series series; /* its measure is found at its first sample */
    enum metric metric;
    struct task *task;
    struct session *session;
    struct device *device;
    struct figure *figure; /* of that device */
    bool was_busy_before;  /* in its last interval before the range */
};

struct analysis {
    struct summary summary;
    struct definition *recording;
    struct map tracks;
    struct trend trends[3][METRIC_COUNT]; /* of the target, the system and the cgroup */
    struct analysis_status status;
    struct status_window window;
    struct live live;
    struct ledger ledger;
    struct surroundings surroundings;
    bool is_one_burst, lacks_status, out_of_memory;
};

struct analysis *analysis_create(const struct analysis_options *options)
{
    struct analysis *analysis = calloc(1, sizeof *analysis);
    if (!analysis)
        return NULL;
    struct summary *summary = &analysis->summary;
    summary->range = range_make(options->from_ns, options->to_ns);
    analysis->is_one_burst = options->is_one_burst;
    analysis->lacks_status = options->lacks_status;
    summary->models.by_session = options->by_session;
    summary->models.question = (struct run_question){
        options->explained_runs, options->explained_session, options->explained_at_ns};
    summary->recording = (struct recording_definition){
        "", "", "", "", UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, "",
    };
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        summary->target[metric].trend = &analysis->trends[0][metric];
        summary->system[metric].trend = &analysis->trends[1][metric];
        summary->cgroup[metric].trend = &analysis->trends[2][metric];
    }
    analysis->status.cpu_percent = analysis->status.inferences_per_s = UNKNOWN;
    analysis->status.latency_p50_ms = UNKNOWN;
    return analysis;
}

/* After one failure the statistics are wrong, so nothing more is taken. */
static bool check(struct analysis *analysis, bool succeeded)
{
    analysis->out_of_memory |= !succeeded;
    return succeeded;
}

static bool on_chunk(void *context, const struct chunk_times *times)
{
    struct analysis *analysis = context;
    struct summary *summary = &analysis->summary;
    range_take_chunk(&summary->range, times);
    models_settle(&summary->models, &analysis->surroundings, &summary->devices,
                  summary->range.previous_end_ns - SETTLING_NS);
    surroundings_advance(&analysis->surroundings, &summary->devices,
                         summary->range.previous_end_ns);
    return !analysis->out_of_memory &&
           check(analysis, tasks_advance(&summary->tasks, summary->range.end_ns)) &&
           check(analysis, ledger_advance(&analysis->ledger, &summary->devices, &summary->models,
                                          summary->range.previous_end_ns));
}

static bool define_recording(struct analysis *analysis, const struct definition *definition)
{
    struct definition *copy = definition_copy(definition);
    if (!copy)
        return false;
    free(analysis->recording);
    analysis->recording = copy;
    analysis->summary.recording = copy->recording;
    analysis->surroundings.cpu_count = copy->recording.cpu_count;
    analysis->summary.tasks.target_pid = copy->recording.target_pid;
    range_take_recording(&analysis->summary.range, &copy->recording);
    return true;
}

static bool define_track(struct analysis *analysis, struct entry *entry)
{
    struct track *track = entry->user;
    if (!track) {
        track = calloc(1, sizeof *track);
        if (!track || !map_put(&analysis->tracks, entry->definition->id, track)) {
            free(track);
            return false;
        }
        track->metric = metric_from_name(entry->definition->track.name);
        entry->user = track;
    }
    series_describe(&track->series, &entry->definition->track);
    return kept_definitions_add(&analysis->summary, entry->definition);
}

static bool on_define(void *context, struct entry *entry)
{
    struct analysis *analysis = context;
    struct summary *summary = &analysis->summary;
    if (analysis->out_of_memory)
        return false;
    switch (entry->definition->kind) {
    case DEFINITION_RECORDING:
        return check(analysis, define_recording(analysis, entry->definition));
    case DEFINITION_PROCESS:
    case DEFINITION_THREAD:
        return check(analysis, tasks_define(&summary->tasks, &summary->range, entry));
    case DEFINITION_TRACK:
        return check(analysis, define_track(analysis, entry));
    case DEFINITION_SESSION:
        analysis->status.sessions += !entry->user;
        return check(analysis, models_define(&summary->models, &summary->range, entry) &&
                                   process_memories_watch(&summary->memories,
                                                          entry->definition->session.pid));
    case DEFINITION_DEVICE:
        return check(analysis, devices_define(&summary->devices, entry));
    case DEFINITION_IMAGE:
        return check(analysis, image_index_define(&summary->hot.table.images, entry));
    case DEFINITION_TRACE:
    case DEFINITION_PROVIDER:
    case DEFINITION_UNAVAILABLE:
        return check(analysis, kept_definitions_add(summary, entry->definition));
    default:
        return true;
    }
}

static bool bind_cpu(struct summary *summary, struct track *track, const char *instance)
{
    struct cpu wanted = {0};
    text_copy(wanted.name, sizeof wanted.name, instance);
    for (size_t i = 0; i < summary->cpus.count; i++) {
        if (strcmp(summary->cpus.items[i]->name, wanted.name) == 0) {
            track->series.measure = &summary->cpus.items[i]->busy;
            return true;
        }
    }
    if (summary->cpus.count == CPUS_KEPT)
        return true;
    struct cpu *cpu = malloc(sizeof *cpu);
    if (!cpu || !ARRAY_PUSH(summary->cpus, cpu)) {
        free(cpu);
        return false;
    }
    *cpu = wanted;
    track->series.measure = &cpu->busy;
    return true;
}

/* Finds the measure that a track feeds. A track that no report shows is left without one. */
static bool bind(struct summary *summary, struct track *track, const struct definition *definition)
{
    const struct track_definition *about = &definition->track;
    enum metric metric = track->metric;
    struct measure **measure = &track->series.measure;
    if (metric == METRIC_COUNT)
        return true;
    if (about->scope == SCOPE_DEVICE || about->scope == SCOPE_DEVICE_SHARE) {
        track->device = devices_find(&summary->devices, about->device);
        if (track->device && !device_figure(track->device, about, metric, &track->figure))
            return false;
        *measure = track->figure ? &track->figure->measure : NULL;
        return true;
    }
    if (*about->instance) {
        return about->scope != SCOPE_SYSTEM || metric != METRIC_CPU_TIME ||
               bind_cpu(summary, track, about->instance);
    }
    switch (about->scope) {
    case SCOPE_SYSTEM:
        *measure = &summary->system[metric];
        break;
    case SCOPE_CGROUP:
        *measure = &summary->cgroup[metric];
        break;
    case SCOPE_TARGET:
        *measure = &summary->target[metric];
        break;
    case SCOPE_COLLECTOR:
        *measure = &summary->collector[metric];
        break;
    case SCOPE_THREAD:
    case SCOPE_PROCESS:
        if (about->scope == SCOPE_THREAD && (metric > METRIC_CPU_WAIT || !(uint32_t)about->tid))
            break;
        track->task = tasks_hold(&summary->tasks, definition, metric);
        if (!track->task)
            return false;
        *measure = &track->task->measures[metric];
        break;
    case SCOPE_SESSION:
        if (metric == METRIC_IDLE_CPU_TIME)
            track->session = models_hold(&summary->models, about->session);
        if (track->session)
            *measure = &track->session->idle_cpu;
        break;
    default:
        break;
    }
    return true;
}

/* Moves a busy time's readings on either side of the range to its ends. */
static void draw_into_range(struct track *track, const struct range *range, struct sample *next)
{
    struct sample *previous = &track->series.previous;
    if (!track->series.has_previous || track->metric != METRIC_BUSY_TIME)
        return;
    if (next->time_ns <= range->from_ns) {
        track->was_busy_before = next->value != previous->value;
    } else if (!track->was_busy_before && previous->time_ns < range->to_ns &&
               !series_is_overdue(&track->series, next->time_ns)) {
        previous->time_ns = max_i64(previous->time_ns, range->from_ns);
        next->time_ns = min_i64(next->time_ns, range->to_ns);
    }
}

/* For the tracks whose intervals are divided among runs, or may be. */
static bool add_one_by_one(struct analysis *analysis, struct track *track,
                           const struct sample *samples, size_t count)
{
    const struct range *range = &analysis->summary.range;
    for (size_t i = 0; i < count; i++) {
        if (track->figure) {
            struct sample next = samples[i];
            if (analysis->is_one_burst)
                draw_into_range(track, range, &next);
            if (!device_add(track->device, track->figure, &track->series, range, next))
                return false;
        } else {
            if (!tally_add(&analysis->ledger.machine_cpu, &track->series, samples[i]))
                return false;
            series_add(&track->series, range, &samples[i], 1);
        }
    }
    return true;
}

static void add_memory(struct summary *summary, const struct track *track,
                       const struct track_definition *about, const struct sample *samples,
                       size_t count)
{
    struct session *session;
    if (about->scope == SCOPE_PROCESS)
        process_memories_add(&summary->memories, &summary->range, about->pid, track->metric,
                             samples, count);
    else if (track->metric == METRIC_ALLOCATED && about->session > 0 &&
             (session = map_get(&summary->models.sessions_by_id, (uint64_t)about->session)))
        session_memory_add(&session->memory, &summary->range, about->instance, samples, count);
}

static bool on_samples(void *context, struct entry *entry, const struct sample *samples,
                       size_t count)
{
    struct analysis *analysis = context;
    struct track *track = entry->user;
    if (analysis->out_of_memory)
        return false;
    if (!surroundings_add(&analysis->surroundings, track->metric, &entry->definition->track,
                          &track->series, samples, count))
        return check(analysis, false);
    add_memory(&analysis->summary, track, &entry->definition->track, samples, count);
    if (!track->series.measure && !bind(&analysis->summary, track, entry->definition))
        return check(analysis, false);
    if (!track->series.measure || !count)
        return true;
    if (track->figure || (analysis->summary.devices.count &&
                          track->series.measure == &analysis->summary.system[METRIC_CPU_TIME]))
        return check(analysis, add_one_by_one(analysis, track, samples, count));
    /* A task's first sample tells its birth better than its definition's chunk does. */
    if (track->task && !track->series.has_previous && track->metric == METRIC_CPU_TIME &&
        !track->task->tid && samples[0].time_ns >= analysis->summary.range.to_ns)
        track->task->outside_range = true;
    series_add(&track->series, &analysis->summary.range, samples, count);
    return true;
}

static bool retire_track(struct analysis *analysis, struct entry *entry, int64_t time_ns)
{
    struct summary *summary = &analysis->summary;
    struct track *track = map_remove(&analysis->tracks, entry->definition->id);
    /* A device's readings are all stored, so silence means that its driver did not answer. */
    if (!track->figure && track->series.measure)
        series_end(&track->series, &summary->range, time_ns);
    bool released = (!track->task || tasks_release(&summary->tasks, track->task)) &&
                    (!track->session || models_release(&summary->models, track->session));
    free(track);
    return released;
}

static bool on_retire(void *context, struct entry *entry, int64_t time_ns)
{
    struct analysis *analysis = context;
    struct summary *summary = &analysis->summary;
    const struct range *range = &summary->range;
    if (analysis->out_of_memory || !entry->user)
        return !analysis->out_of_memory;
    switch (entry->definition->kind) {
    case DEFINITION_TRACK:
        return check(analysis, retire_track(analysis, entry, time_ns));
    case DEFINITION_SESSION:
        return check(analysis, models_retire(&summary->models, range, entry->user, time_ns));
    case DEFINITION_IMAGE:
        image_index_retire(&summary->hot.table.images, entry);
        return true;
    case DEFINITION_DEVICE:
        if (time_ns != UNKNOWN && time_ns < range->to_ns)
            ((struct device *)entry->user)->lost_at_ns = max_i64(time_ns - range->origin_ns, 0);
        return true;
    default:
        return check(analysis, tasks_retire(&summary->tasks, range, entry->user, time_ns));
    }
}

static bool on_span(void *context, struct entry *entry, const struct span *span)
{
    struct analysis *analysis = context;
    struct summary *summary = &analysis->summary;
    if (analysis->out_of_memory)
        return false;
    if (span->kind == SPAN_INFERENCE) {
        if (range_holds(&summary->range, span->start_ns))
            process_memories_add_run(&summary->memories, entry->definition->session.pid, span);
        analysis->status.inferences++;
        analysis->status.failed += span->outcome == OUTCOME_FAILED;
        if (span->outcome == OUTCOME_OK && !analysis->lacks_status &&
            !histogram_add(&analysis->window.latency_ns, span->end_ns - span->start_ns))
            return check(analysis, false);
    } else if (span->kind == SPAN_SESSION_CREATION && span->outcome != OUTCOME_OK) {
        analysis->status.sessions--;
    }
    return check(analysis, models_span(&summary->models, &summary->range, entry->user, span)) &&
           (span->kind != SPAN_INFERENCE || !summary->devices.count ||
            check(analysis, ledger_add_run(&analysis->ledger, &summary->range, entry->user, span)));
}

static bool on_stack(void *context, const struct stack_sample *sample)
{
    struct analysis *analysis = context;
    struct summary *summary = &analysis->summary;
    return !analysis->out_of_memory &&
           check(analysis, hot_functions_add(&summary->hot, &summary->range, sample));
}

static bool on_cpu_sample(void *context, const struct cpu_sample *sample)
{
    struct analysis *analysis = context;
    struct summary *summary = &analysis->summary;
    return !analysis->out_of_memory &&
           check(analysis, hot_functions_add_addresses(&summary->hot, &summary->range, sample));
}

static bool on_operator(void *context, struct entry *session, const struct operator_span *span)
{
    (void)session;
    struct analysis *analysis = context;
    struct summary *summary = &analysis->summary;
    struct operators *operators;
    if (analysis->out_of_memory || !operator_is_in_range(span, &summary->range))
        return !analysis->out_of_memory;
    if (!models_find_operators(&summary->models, span->session, &operators))
        return check(analysis, false);
    static const struct note homeless = {
        .kind = NOTE_DROPPED, .value = 1, .text = "operators of forgotten sessions"};
    return check(analysis, operators
                               ? operators_add(operators, span, &summary->models.operator_bytes)
                               : notes_take(summary, &homeless));
}

static bool on_note(void *context, const struct note *note)
{
    struct analysis *analysis = context;
    return check(analysis, notes_take(&analysis->summary, note));
}

static bool on_mark(void *context, const struct mark *mark)
{
    struct analysis *analysis = context;
    struct summary *summary = &analysis->summary;
    return !analysis->out_of_memory &&
           check(analysis, marks_add(&summary->marks, &summary->range, mark));
}

struct consumer analysis_consumer(struct analysis *analysis)
{
    return (struct consumer){
        .context = analysis,
        .chunk = on_chunk,
        .define = on_define,
        .retire = on_retire,
        .samples = on_samples,
        .span = on_span,
        .operator_span = on_operator,
        .note = on_note,
        .cpu_sample = on_cpu_sample,
        .stack = on_stack,
        .mark = on_mark,
    };
}

void analysis_status(struct analysis *analysis, struct analysis_status *status)
{
    status_window_advance(&analysis->window, &analysis->summary, &analysis->status);
    *status = analysis->status;
}

void analysis_live_view(struct analysis *analysis, struct live_view *view)
{
    analysis->summary.models.keeps_recent = true;
    live_look(&analysis->live, &analysis->summary, view);
}

const struct summary *analysis_so_far(const struct analysis *analysis)
{
    return &analysis->summary;
}

const struct summary *analysis_finish(struct analysis *analysis, const struct losses *losses,
                                      struct error *error)
{
    struct summary *summary = &analysis->summary;
    models_settle(&summary->models, &analysis->surroundings, &summary->devices, INT64_MAX);
    if (analysis->out_of_memory || !tasks_finish(&summary->tasks) ||
        !ledger_finish(&analysis->ledger, &summary->devices, &summary->models)) {
        error_no_memory(error);
        return NULL;
    }
    if (!range_is_reached(&summary->range, error))
        return NULL;
    summary->losses = *losses;
    summary->duration_ns = range_duration_ns(&summary->range);
    /* The target's waiting time is the sum of its threads', even if none of them ever waited. */
    summary->tasks.threads_have[METRIC_CPU_WAIT] |= summary->target[METRIC_CPU_WAIT].known;
    models_finish(&summary->models);
    hot_functions_finish(&summary->hot);
    marks_finish(&summary->marks);
    kept_definitions_finish(summary);
    findings_draw(&summary->findings, summary);
    return summary;
}

void analysis_destroy(struct analysis *analysis)
{
    if (!analysis)
        return;
    struct summary *summary = &analysis->summary;
    struct track *track;
    MAP_FOR_EACH (track, &analysis->tracks)
        free(track);
    map_free(&analysis->tracks);
    for (size_t i = 0; i < summary->cpus.count; i++)
        free(summary->cpus.items[i]);
    free(summary->cpus.items);
    free(summary->drops.items);
    kept_definitions_free(summary);
    tasks_free(&summary->tasks);
    models_free(&summary->models);
    process_memories_free(&summary->memories);
    hot_functions_free(&summary->hot);
    marks_free(&summary->marks);
    devices_free(&summary->devices);
    ledger_free(&analysis->ledger);
    surroundings_free(&analysis->surroundings);
    histogram_free(&analysis->window.latency_ns);
    free(analysis->recording);
    free(analysis);
}
