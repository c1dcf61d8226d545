#include "analysis/totals.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/total_processes.h"
#include "base/text.h"
#include "timeline/chunk.h"

#define SECONDS (1.0 / NS_PER_S)
#define ZERO_CELSIUS_MK 273150
#define UNNAMED "unknown"

/* Five steps for each factor of ten, where most models are. */
#define DECADE(ns) (ns), (ns)*3 / 2, (ns)*5 / 2, (ns)*4, (ns)*6
const int64_t totals_bounds_ns[TOTALS_BOUNDS] = {
    25 * NS_PER_US,         50 * NS_PER_US,          DECADE(100 * NS_PER_US), DECADE(NS_PER_MS),
    DECADE(10 * NS_PER_MS), DECADE(100 * NS_PER_MS), DECADE(NS_PER_S),        10 * NS_PER_S,
    20 * NS_PER_S,          60 * NS_PER_S,           300 * NS_PER_S,
};

/* The tracks that are each a series by themselves. */
static const struct lone_track {
    enum track_scope scope;
    enum metric metric;
    enum total_kind kind;
    enum total_label instance; /* TOTAL_LABELS if it takes only the track that has none */
    double scale;
} lone_tracks[] = {
    {SCOPE_DEVICE, METRIC_BUSY_TIME, TOTAL_DEVICE_BUSY, TOTAL_LABELS, SECONDS},
    {SCOPE_DEVICE, METRIC_BUSY_TIME, TOTAL_DEVICE_ENGINE_BUSY, LABEL_ENGINE, SECONDS},
    {SCOPE_DEVICE, METRIC_UTILIZATION, TOTAL_DEVICE_UTILIZATION, TOTAL_LABELS, 1e-4},
    {SCOPE_DEVICE, METRIC_UTILIZATION, TOTAL_DEVICE_UTILIZATION, LABEL_ENGINE, 1e-4},
    {SCOPE_DEVICE, METRIC_MEMORY_USED, TOTAL_DEVICE_MEMORY_USED, TOTAL_LABELS, 1},
    {SCOPE_DEVICE, METRIC_MEMORY_TOTAL, TOTAL_DEVICE_MEMORY_LIMIT, TOTAL_LABELS, 1},
    {SCOPE_DEVICE, METRIC_TEMPERATURE, TOTAL_DEVICE_TEMPERATURE, TOTAL_LABELS, 1e-3},
    {SCOPE_DEVICE, METRIC_POWER, TOTAL_DEVICE_POWER, TOTAL_LABELS, 1e-6},
    {SCOPE_DEVICE, METRIC_ENERGY, TOTAL_DEVICE_ENERGY, TOTAL_LABELS, 1e-6},
    {SCOPE_DEVICE, METRIC_CLOCK, TOTAL_DEVICE_CLOCK, LABEL_CLOCK, 1},
    {SCOPE_DEVICE_SHARE, METRIC_BUSY_TIME, TOTAL_DEVICE_OWN_BUSY, TOTAL_LABELS, SECONDS},
    {SCOPE_DEVICE_SHARE, METRIC_MEMORY_USED, TOTAL_DEVICE_OWN_MEMORY, TOTAL_LABELS, 1},
    {SCOPE_SYSTEM, METRIC_CPU_TIME, TOTAL_MACHINE_CPU, TOTAL_LABELS, SECONDS},
    {SCOPE_SYSTEM, METRIC_MEMORY_USED, TOTAL_MACHINE_MEMORY_USED, TOTAL_LABELS, 1},
    {SCOPE_SYSTEM, METRIC_MEMORY_TOTAL, TOTAL_MACHINE_MEMORY_LIMIT, TOTAL_LABELS, 1},
    {SCOPE_CGROUP, METRIC_CPU_LIMIT, TOTAL_CGROUP_CPU_LIMIT, TOTAL_LABELS, 1e-3},
    {SCOPE_CGROUP, METRIC_THROTTLED_TIME, TOTAL_CGROUP_THROTTLED, TOTAL_LABELS, SECONDS},
    {SCOPE_CGROUP, METRIC_MEMORY_USED, TOTAL_CGROUP_MEMORY_USED, TOTAL_LABELS, 1},
    {SCOPE_CGROUP, METRIC_MEMORY_TOTAL, TOTAL_CGROUP_MEMORY_LIMIT, TOTAL_LABELS, 1},
    {SCOPE_COLLECTOR, METRIC_SAMPLES, TOTAL_SAMPLES, TOTAL_LABELS, 1},
    {SCOPE_COLLECTOR, METRIC_LATE_SAMPLES, TOTAL_LATE_SAMPLES, TOTAL_LABELS, 1},
};

/* What is kept of a live definition. */
struct followed {
    const struct definition *definition;
    struct total_process *process; /* of a process, its track or its session */
    struct total_row *row;         /* of a session, a lone track or what is unavailable */
    struct total_row *target;      /* the one that a session's row was found for */
    const struct lone_track *lone;
    enum metric metric;
    struct sample previous;
};

struct totals {
    struct total_rows rows;
    struct total_processes processes;
    struct decoder *decoder; /* NULL between recordings */
    uint32_t next_sequence;
    struct map sessions, devices; /* of struct followed, by id */
    int64_t slow_ns;
    slow_inference_hook *on_slow;
    void *slow_context;
};

void totals_report(struct totals *totals, enum total_kind kind, const char *what, double value)
{
    const char *labels[TOTAL_LABELS] = {[LABEL_WHAT] = what};
    struct total_row *row = total_rows_other(&totals->rows, kind, what ? labels : NULL);
    if (total_describe(kind)->type == TYPE_COUNTER)
        total_add(row, kind, value);
    else
        total_set(row, kind, value);
}

/* Sessions. */

/* Many models are called model.onnx, so those keep the folders up to one that is a name, as in
 * "resnet/1/model.onnx". */
static const char *model_label(const struct session_definition *session)
{
    const char *path = session->path, *start = text_file_name(path);
    if (!text_starts_with(start, "model."))
        return *session->model ? session->model : UNNAMED;
    for (bool is_name = false; !is_name && start > path + 1;) {
        const char *end = --start;
        while (start > path && !strchr("/\\", start[-1]))
            start--;
        size_t length = (size_t)(end - start);
        is_name = strspn(start, "0123456789.") < length &&
                  !(length == 4 && text_starts_with(start, "onnx"));
    }
    return start;
}

/* A session's row, which follows its process to another target. NULL when out of memory. */
static struct total_row *row_of_session(struct totals *totals, struct followed *followed)
{
    const struct session_definition *session = &followed->definition->session;
    struct total_row *target = total_process_target(followed->process);
    if (followed->target && (!target || target == followed->target))
        return followed->row;
    if (!target && !(target = total_processes_target(&totals->processes, session->pid, "")))
        return NULL;
    char provider[TOTALS_LABEL_BYTES];
    text_copy_bytes(provider, sizeof provider, session->providers,
                    strcspn(session->providers, ","));
    struct total_row *row = total_rows_model(&totals->rows, target, model_label(session),
                                             *provider ? provider : UNNAMED);
    total_add(followed->row, TOTAL_SESSIONS, -1);
    total_add(row, TOTAL_SESSIONS, 1);
    total_rows_hold(&totals->rows, &followed->row, row);
    total_rows_hold(&totals->rows, &followed->target, target);
    return row;
}

static void add_time(struct total_row *row, enum total_kind kind, int64_t own_ns, int64_t pool_ns)
{
    if (own_ns >= 0 || pool_ns >= 0)
        total_add(row, kind, ((double)max_i64(own_ns, 0) + (double)max_i64(pool_ns, 0)) * SECONDS);
}

static void count_inference(struct total_row *row, const struct span *span)
{
    int64_t duration_ns = span->end_ns - span->start_ns;
    total_add(row,
              span->outcome == OUTCOME_UNFINISHED ? TOTAL_INFERENCES_UNFINISHED : TOTAL_INFERENCES,
              1);
    total_add(row, TOTAL_INFERENCE_FAILURES, span->outcome == OUTCOME_FAILED);
    add_time(row, TOTAL_INFERENCE_CPU, span->thread_cpu_ns, span->pool_cpu_ns);
    add_time(row, TOTAL_INFERENCE_WAIT, span->thread_wait_ns, span->pool_wait_ns);
    if (span->outcome != OUTCOME_OK)
        return;
    size_t bucket = 0;
    while (bucket < TOTALS_BOUNDS && duration_ns > totals_bounds_ns[bucket])
        bucket++;
    row->histogram.buckets[bucket]++;
    row->histogram.count++;
    total_add(row, TOTAL_INFERENCE_DURATION, (double)duration_ns * SECONDS);
    total_raise(row, TOTAL_INFERENCE_DURATION_PEAK, (double)duration_ns * SECONDS);
}

static bool take_span(void *context, struct entry *session, const struct span *span)
{
    struct totals *totals = context;
    struct total_row *row = row_of_session(totals, session->user);
    int64_t duration_ns = span->end_ns - span->start_ns;
    if (!row)
        return true;
    if (span->kind == SPAN_SESSION_CREATION && span->outcome == OUTCOME_OK) {
        total_add(row, TOTAL_SESSIONS_CREATED, 1);
        total_add(row, TOTAL_SESSION_CREATION_TIME, (double)duration_ns * SECONDS);
    } else if (span->kind == SPAN_SESSION_CREATION) {
        total_add(row, TOTAL_SESSION_FAILURES, span->outcome == OUTCOME_FAILED);
    } else if (span->kind == SPAN_INFERENCE) {
        count_inference(row, span);
        int64_t to_wall_ns = totals->rows.wall_ns - totals->rows.now_ns;
        if (totals->on_slow && duration_ns >= totals->slow_ns)
            totals->on_slow(totals->slow_context,
                            &(struct slow_inference){span, &session->definition->session,
                                                     (const char *const *)row->labels,
                                                     span->start_ns + to_wall_ns,
                                                     span->end_ns + to_wall_ns});
    }
    return true;
}

/* Tracks. */

static void follow_lone_track(struct totals *totals, struct followed *followed,
                              const struct lone_track *lone)
{
    const struct track_definition *track = &followed->definition->track;
    const struct followed *device = map_get(&totals->devices, (uint64_t)track->device);
    const char *labels[TOTAL_LABELS] = {0};
    if (device) {
        labels[LABEL_DEVICE] = device->definition->device.key;
        labels[LABEL_DEVICE_KIND] = device->definition->device.kind;
        labels[LABEL_DEVICE_NAME] = device->definition->device.name;
    } else if (lone->scope == SCOPE_DEVICE || lone->scope == SCOPE_DEVICE_SHARE) {
        return;
    }
    if (lone->instance != TOTAL_LABELS)
        labels[lone->instance] = track->instance;
    followed->lone = lone;
    total_rows_hold(&totals->rows, &followed->row,
                    total_rows_other(&totals->rows, lone->kind, device ? labels : NULL));
}

static bool follow_track(struct totals *totals, struct followed *followed)
{
    const struct track_definition *track = &followed->definition->track;
    followed->metric = metric_from_name(track->name);
    if (track->scope == SCOPE_PROCESS && total_process_takes(followed->metric) && !*track->instance)
        return (followed->process = total_process_hold(&totals->processes, track->pid)) != NULL;
    for (size_t i = 0; i < COUNT_OF(lone_tracks); i++) {
        const struct lone_track *lone = &lone_tracks[i];
        if (lone->scope == track->scope && lone->metric == followed->metric &&
            (lone->instance == TOTAL_LABELS) == !*track->instance)
            follow_lone_track(totals, followed, lone);
    }
    return true;
}

/* A counter that steps back has wrapped, or begun again. */
static double growth_of(const struct followed *track, struct sample sample)
{
    int64_t previous = track->previous.value;
    return previous == UNKNOWN ? 0 : (double)max_i64(sample.value - previous, 0);
}

static void take_lone_sample(const struct followed *track, struct sample sample)
{
    const struct lone_track *lone = track->lone;
    if (!track->row->feeder)
        track->row->feeder = track;
    if (track->row->feeder != track)
        return;
    if (track->metric == METRIC_TEMPERATURE)
        sample.value -= ZERO_CELSIUS_MK;
    if (total_describe(lone->kind)->type == TYPE_COUNTER)
        total_add(track->row, lone->kind, growth_of(track, sample) * lone->scale);
    else
        total_set(track->row, lone->kind, (double)sample.value * lone->scale);
}

static bool take_samples(void *context, struct entry *entry, const struct sample *samples,
                         size_t count)
{
    struct totals *totals = context;
    struct followed *track = entry->user;
    const struct track_definition *definition = &entry->definition->track;
    struct followed *session = track->metric == METRIC_IDLE_CPU_TIME
                                   ? map_get(&totals->sessions, (uint64_t)definition->session)
                                   : NULL;
    for (size_t i = 0; i < count && (session || track->process || track->row); i++) {
        if (samples[i].value < 0)
            continue;
        if (session)
            total_add(row_of_session(totals, session), TOTAL_POOL_IDLE_CPU,
                      growth_of(track, samples[i]) * SECONDS);
        else if (track->row)
            take_lone_sample(track, samples[i]);
        else if (!total_process_sample(&totals->processes, track->process, track->metric,
                                       definition, track->previous, samples[i]))
            return false;
        track->previous = samples[i];
    }
    return true;
}

static bool end_track(struct totals *totals, struct followed *track, int64_t time_ns)
{
    if (track->row && track->row->feeder == track) {
        track->row->feeder = NULL;
        if (total_describe(track->lone->kind)->type == TYPE_GAUGE)
            total_set(track->row, track->lone->kind, NAN);
    }
    return !track->process || total_process_end_track(&totals->processes, track->process,
                                                      track->metric, track->previous, time_ns);
}

/* Definitions and notes. */

static void take_recording(struct totals *totals, const struct recording_definition *recording)
{
    totals->processes.parents_inherit_io = strcmp(recording->os, "linux") == 0;
    totals->processes.cpu_count = recording->cpu_count;
    if (recording->cpu_count > 0)
        totals_report(totals, TOTAL_MACHINE_CPUS, NULL, (double)recording->cpu_count);
    if (recording->hz > 0)
        totals_report(totals, TOTAL_SAMPLING_PERIOD, NULL, 1 / (double)recording->hz);
}

static bool follow(struct totals *totals, struct followed *followed)
{
    const struct definition *definition = followed->definition;
    switch (definition->kind) {
    case DEFINITION_PROCESS:
        followed->process = total_process_hold(&totals->processes, definition->process.pid);
        return followed->process != NULL;
    case DEFINITION_SESSION:
        followed->process = total_process_hold(&totals->processes, definition->session.pid);
        return followed->process && map_put(&totals->sessions, definition->id, followed);
    case DEFINITION_TRACK:
        return follow_track(totals, followed);
    case DEFINITION_DEVICE:
        return map_put(&totals->devices, definition->id, followed);
    case DEFINITION_UNAVAILABLE: {
        const char *labels[TOTAL_LABELS] = {[LABEL_WHAT] = definition->unavailable.what};
        total_rows_hold(&totals->rows, &followed->row,
                        total_rows_other(&totals->rows, TOTAL_UNAVAILABLE, labels));
        total_set(followed->row, TOTAL_UNAVAILABLE, 1);
        return true;
    }
    default:
        return true;
    }
}

static bool take_definition(void *context, struct entry *entry)
{
    struct totals *totals = context;
    const struct definition *definition = entry->definition;
    struct followed *followed = entry->user;
    if (!followed) {
        if (!(followed = entry->user = calloc(1, sizeof *followed)))
            return false;
        followed->definition = definition;
        followed->previous.value = UNKNOWN;
        if (!follow(totals, followed))
            return false;
    }
    if (definition->kind == DEFINITION_RECORDING)
        take_recording(totals, &definition->recording);
    /* Its model or providers may have become known, so its row is looked up again. */
    if (definition->kind == DEFINITION_SESSION)
        total_rows_hold(&totals->rows, &followed->target, NULL);
    return definition->kind != DEFINITION_PROCESS ||
           total_process_define(&totals->processes, followed->process, &definition->process);
}

static bool take_retirement(void *context, struct entry *entry, int64_t time_ns)
{
    struct totals *totals = context;
    struct followed *followed = entry->user;
    if (!followed)
        return true;
    enum definition_kind kind = entry->definition->kind;
    bool is_fine = kind != DEFINITION_TRACK || end_track(totals, followed, time_ns);
    if (kind == DEFINITION_SESSION)
        total_add(followed->row, TOTAL_SESSIONS, -1);
    if (kind == DEFINITION_UNAVAILABLE)
        total_set(followed->row, TOTAL_UNAVAILABLE, NAN);
    if (followed->process && kind == DEFINITION_PROCESS)
        total_process_end(&totals->processes, followed->process);
    else if (followed->process)
        total_process_let_go(&totals->processes, followed->process);
    map_remove(&totals->sessions, entry->definition->id);
    map_remove(&totals->devices, entry->definition->id);
    total_rows_hold(&totals->rows, &followed->row, NULL);
    total_rows_hold(&totals->rows, &followed->target, NULL);
    free(followed);
    return is_fine;
}

static bool take_note(void *context, const struct note *note)
{
    struct totals *totals = context;
    bool is_root = note->kind == NOTE_ROOT_ENDED;
    if (note->kind == NOTE_DROPPED && note->value > 0)
        totals_report(totals, TOTAL_DROPPED_EVENTS, NULL, (double)note->value);
    else if (note->kind == NOTE_RATE_CHANGE && note->value > 0)
        totals_report(totals, TOTAL_SAMPLING_PERIOD, NULL, 1 / (double)note->value);
    else if (is_root || note->kind == NOTE_TARGET_EXIT || note->kind == NOTE_TARGET_SIGNAL ||
             note->kind == NOTE_TARGET_GONE)
        total_add(total_processes_target(&totals->processes, note->pid, is_root ? note->text : ""),
                  TOTAL_TARGET_EXITS, 1);
    return true;
}

/* Recordings. */

static void end_recording(struct totals *totals)
{
    if (!totals->decoder)
        return;
    decoder_finish(totals->decoder, NULL);
    decoder_destroy(totals->decoder);
    totals->decoder = NULL;
    total_processes_settle(&totals->processes);
    total_processes_clear(&totals->processes);
    totals_report(totals, TOTAL_RECORDING, NULL, 0);
    totals_report(totals, TOTAL_SAMPLING_PERIOD, NULL, NAN);
}

bool totals_begin(struct totals *totals, const char *target)
{
    end_recording(totals);
    totals->decoder = decoder_create(&(struct consumer){.context = totals,
                                                        .define = take_definition,
                                                        .retire = take_retirement,
                                                        .samples = take_samples,
                                                        .span = take_span,
                                                        .note = take_note});
    totals->next_sequence = 0;
    text_copy(totals->processes.default_target, TOTALS_LABEL_BYTES, *target ? target : UNNAMED);
    totals_report(totals, TOTAL_RECORDING, NULL, totals->decoder != NULL);
    return totals->decoder != NULL;
}

void totals_expect(struct totals *totals, const char *target)
{
    total_rows_target(&totals->rows, (const char *[TOTAL_LABELS]){[LABEL_TARGET] = target});
}

void totals_feed(struct totals *totals, const uint8_t *chunk, size_t size)
{
    struct chunk_header header;
    if (!totals->decoder || !chunk_read_header(chunk, size, &header))
        return;
    totals->rows.now_ns = header.times.now_ns;
    totals->rows.wall_ns = header.times.wall_ns;
    totals_report(totals, TOTAL_LOST_CHUNKS, NULL, header.sequence - totals->next_sequence);
    totals_report(totals, TOTAL_LAST_FLUSH_TIME, NULL, (double)header.times.wall_ns * SECONDS);
    totals->next_sequence = header.sequence + 1;
    if (!decoder_feed(totals->decoder, chunk, size) || header.flags & CHUNK_IS_LAST) {
        end_recording(totals);
        return;
    }
    decoder_trim(totals->decoder);
    /* A model's counters show from its session's start, and not only once it has run. */
    struct followed *session;
    MAP_FOR_EACH (session, &totals->sessions)
        if (total_process_target(session->process))
            row_of_session(totals, session);
    total_processes_settle(&totals->processes);
    total_rows_expire(&totals->rows);
}

struct totals *totals_create(int64_t wall_ns)
{
    struct totals *totals = calloc(1, sizeof *totals);
    if (!totals)
        return NULL;
    totals->rows.wall_ns = wall_ns;
    totals->processes.rows = &totals->rows;
    const char *labels[TOTAL_LABELS] = {[LABEL_VERSION] = INFERSPY_VERSION};
    total_set(total_rows_other(&totals->rows, TOTAL_BUILD_INFO, labels), TOTAL_BUILD_INFO, 1);
    totals_report(totals, TOTAL_START_TIME, NULL, (double)wall_ns * SECONDS);
    totals_report(totals, TOTAL_RECORDING, NULL, 0);
    totals_report(totals, TOTAL_DROPPED_EVENTS, NULL, 0);
    totals_report(totals, TOTAL_LOST_CHUNKS, NULL, 0);
    totals_report(totals, TOTAL_SNAPSHOTS, NULL, 0);
    totals_report(totals, TOTAL_LABEL_OVERFLOWS, NULL, 0);
    return totals;
}

void totals_destroy(struct totals *totals)
{
    if (!totals)
        return;
    totals->on_slow = NULL;
    end_recording(totals);
    total_rows_free(&totals->rows);
    map_free(&totals->sessions);
    map_free(&totals->devices);
    free(totals);
}

void totals_on_slow(struct totals *totals, int64_t bound_ns, slow_inference_hook *hook,
                    void *context)
{
    totals->slow_ns = bound_ns;
    totals->on_slow = hook;
    totals->slow_context = context;
}

bool totals_take(struct totals *totals, const char *reader, int64_t wall_ns,
                 struct totals_snapshot *snapshot)
{
    totals_report(totals, TOTAL_LABEL_OVERFLOWS, NULL, (double)totals->rows.overflows);
    totals->rows.overflows = 0;
    *snapshot = (struct totals_snapshot){.wall_ns = wall_ns};
    return total_rows_take(&totals->rows, reader, snapshot);
}
