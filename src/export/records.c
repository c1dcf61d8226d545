#include "export/records.h"

#include <inttypes.h>
#include <stdlib.h>

#include "analysis/range.h"
#include "analysis/task_names.h"
#include "base/array.h"
#include "base/map.h"
#include "os/file.h"
#include "timeline/file.h"
#include "timeline/schema.h"

struct exporter {
    const struct export_options *options;
    struct range range;
    struct chunk_times chunk;
    struct map entries; /* all that are alive, by id */
    struct map tasks;   /* the newest process or thread of each pid and tid */
    struct buffer *out; /* in place of a stream */
    FILE *stream;
    struct rows *rows; /* NULL until the recording reaches the range */
    bool is_held, failed;
    struct error error;
};

/* False for a definition that is neither a process nor a thread. */
static bool key_of_task(const struct definition *definition, uint64_t *key)
{
    if (definition->kind == DEFINITION_PROCESS)
        *key = task_names_key(definition->process.pid, 0);
    else if (definition->kind == DEFINITION_THREAD)
        *key = task_names_key(definition->thread.pid, definition->thread.tid);
    else
        return false;
    return true;
}

static bool fail_for_memory(struct exporter *exporter)
{
    exporter->failed = true;
    return error_no_memory(&exporter->error);
}

static bool is_writable(const struct exporter *exporter)
{
    return !exporter->failed && !(exporter->stream && ferror(exporter->stream)) &&
           !(exporter->out && exporter->out->failed);
}

static int by_id(const void *left, const void *right)
{
    const struct definition *a = *(const struct definition *const *)left;
    const struct definition *b = *(const struct definition *const *)right;
    return (a->id > b->id) - (a->id < b->id);
}

static bool write_live_definitions(struct exporter *exporter)
{
    ARRAY(const struct definition *) live = {0};
    struct entry *entry;
    MAP_FOR_EACH (entry, &exporter->entries) {
        if (!ARRAY_PUSH(live, entry->definition)) {
            free(live.items);
            return false;
        }
    }
    if (live.count)
        qsort(live.items, live.count, sizeof(const struct definition *), by_id);
    for (size_t i = 0; i < live.count; i++)
        rows_write_definition(exporter->rows, live.items[i]);
    free(live.items);
    return true;
}

/* Opens the output once the range is reached. True if rows can be written now. */
static bool is_open(struct exporter *exporter)
{
    const struct export_options *options = exporter->options;
    if (exporter->rows || exporter->failed || exporter->is_held ||
        !range_is_reached(&exporter->range, NULL))
        return exporter->rows && !exporter->failed;
    if (exporter->out) {
        exporter->rows = rows_create_in(exporter->out);
    } else if (options->take_row) {
        exporter->rows = rows_create_calling(options->take_row, options->taker);
    } else {
        exporter->stream =
            options->output ? os_file_create(options->output, options->overwrite, &exporter->error)
                            : stdout;
        exporter->failed = !exporter->stream;
        if (exporter->failed)
            return false;
        exporter->rows = rows_create(exporter->stream, options->format);
    }
    return (exporter->rows && write_live_definitions(exporter)) || fail_for_memory(exporter);
}

/* Unlike a report, an export that names no start keeps what was back-dated to before the start. */
static bool is_wanted(struct exporter *exporter, int64_t time_ns)
{
    const struct range *range = &exporter->range;
    return (range->asked_from_ns ? range_holds(range, time_ns) : time_ns < range->to_ns) &&
           is_open(exporter);
}

static bool write_row(struct exporter *exporter, struct row *row, int64_t time_ns)
{
    const struct chunk_times *chunk = &exporter->chunk;
    int64_t wall_ns =
        (int64_t)((uint64_t)chunk->wall_ns - (uint64_t)chunk->now_ns + (uint64_t)time_ns);
    row_set_times(row, time_ns - exporter->range.origin_ns, wall_ns);
    rows_write(exporter->rows, row);
    return is_writable(exporter);
}

static void set_id(struct row *row, enum column column, int64_t id)
{
    if (id > 0)
        row_set_integer(row, column, id);
}

static bool on_chunk(void *context, const struct chunk_times *times)
{
    struct exporter *exporter = context;
    exporter->chunk = *times;
    range_take_chunk(&exporter->range, times);
    return is_writable(exporter);
}

static bool on_define(void *context, struct entry *entry)
{
    struct exporter *exporter = context;
    const struct definition *definition = entry->definition;
    uint64_t key;
    if (definition->kind == DEFINITION_RECORDING)
        range_take_recording(&exporter->range, &definition->recording);
    if (!map_put(&exporter->entries, definition->id, entry))
        return fail_for_memory(exporter);
    if (key_of_task(definition, &key) &&
        !map_put(&exporter->tasks, key, (void *)(uintptr_t)definition->id))
        return fail_for_memory(exporter);
    if (exporter->rows)
        rows_write_definition(exporter->rows, definition);
    return is_writable(exporter);
}

static bool on_retire(void *context, struct entry *entry, int64_t time_ns)
{
    struct exporter *exporter = context;
    const struct definition *definition = entry->definition;
    uint64_t key;
    if (time_ns == UNKNOWN) {
        /* A range with no record in it still gets its definitions. */
        is_open(exporter);
    } else if (is_wanted(exporter, time_ns) && exporter->options->format == ROWS_JSONL) {
        struct row row = {.cells[COLUMN_RECORD] = "end"};
        set_id(&row, COLUMN_ID, definition->id);
        write_row(exporter, &row, time_ns);
    }
    map_remove(&exporter->entries, definition->id);
    if (key_of_task(definition, &key) &&
        (uintptr_t)map_get(&exporter->tasks, key) == definition->id)
        map_remove(&exporter->tasks, key);
    return is_writable(exporter);
}

/* The name of the model, process, thread or CPU that a track is about; or NULL. */
static const char *subject_of(const struct exporter *exporter, const struct track_definition *track)
{
    uint64_t id = (uint64_t)track->session;
    if (*track->instance)
        return track->instance;
    if (track->scope == SCOPE_PROCESS || track->scope == SCOPE_THREAD)
        id = (uintptr_t)map_get(&exporter->tasks, task_names_key(track->pid, track->tid));
    const struct entry *owner = map_get(&exporter->entries, id);
    switch (owner ? owner->definition->kind : DEFINITION_KINDS) {
    case DEFINITION_PROCESS:
        return owner->definition->process.name;
    case DEFINITION_THREAD:
        return owner->definition->thread.name;
    case DEFINITION_SESSION:
        return owner->definition->session.model;
    default:
        return NULL;
    }
}

/* Such as "Arc A770 (0000:03:00.0) render". NULL for a track of no device. */
static const char *device_subject(const struct exporter *exporter,
                                  const struct track_definition *track, char *out, size_t capacity)
{
    const struct entry *owner =
        track->device > 0 ? map_get(&exporter->entries, (uint64_t)track->device) : NULL;
    if (!owner || owner->definition->kind != DEFINITION_DEVICE)
        return NULL;
    const struct device_definition *device = &owner->definition->device;
    snprintf(out, capacity, "%s (%s)%s%s", device->name, device->key, *track->instance ? " " : "",
             track->instance);
    return out;
}

static bool on_samples(void *context, struct entry *entry, const struct sample *samples,
                       size_t count)
{
    struct exporter *exporter = context;
    const struct track_definition *track = &entry->definition->track;
    char text[3 * RECORD_TEXT_MAX + 8];
    const char *device = device_subject(exporter, track, text, sizeof text);
    struct row row = {.cells = {
                          [COLUMN_RECORD] = "sample",
                          [COLUMN_NAME] = track->name,
                          [COLUMN_SCOPE] = track_scope_name(track->scope),
                          [COLUMN_SUBJECT] = device ? device : subject_of(exporter, track),
                          [COLUMN_UNIT] = track->unit,
                          [COLUMN_KIND] = track_kind_name(track->kind),
                      }};
    set_id(&row, COLUMN_PID, track->pid);
    set_id(&row, COLUMN_TID, track->tid);
    set_id(&row, COLUMN_SESSION, track->session);
    set_id(&row, COLUMN_ID, entry->definition->id);
    for (size_t i = 0; i < count; i++) {
        if (!is_wanted(exporter, samples[i].time_ns))
            continue;
        row_set_integer(&row, COLUMN_VALUE, samples[i].value);
        if (!write_row(exporter, &row, samples[i].time_ns))
            return false;
    }
    return is_writable(exporter);
}

static bool on_span(void *context, struct entry *entry, const struct span *span)
{
    struct exporter *exporter = context;
    if (!is_wanted(exporter, span->start_ns))
        return is_writable(exporter);
    bool is_inference = span->kind == SPAN_INFERENCE;
    struct row row = {.cells = {
                          [COLUMN_RECORD] = "span",
                          [COLUMN_NAME] = span_kind_name(span->kind),
                          [COLUMN_SCOPE] = track_scope_name(SCOPE_SESSION),
                          [COLUMN_SUBJECT] = entry->definition->session.model,
                          [COLUMN_OUTCOME] = span_outcome_name(span->outcome),
                          [COLUMN_CALL] = is_inference ? span_call_name(span->call) : NULL,
                          [COLUMN_ATTRIBUTION] = span_attribution_name(span->attribution),
                          [COLUMN_INPUTS] = span->inputs,
                          [COLUMN_TEXT] = span->error,
                      }};
    set_id(&row, COLUMN_PID, entry->definition->session.pid);
    set_id(&row, COLUMN_TID, span->tid);
    set_id(&row, COLUMN_SESSION, entry->definition->id);
    row_set_known(&row, COLUMN_DURATION, span->end_ns - span->start_ns);
    row_set_known(&row, COLUMN_THREAD_CPU, span->thread_cpu_ns);
    row_set_known(&row, COLUMN_POOL_CPU, span->pool_cpu_ns);
    row_set_known(&row, COLUMN_THREAD_WAIT, span->thread_wait_ns);
    row_set_known(&row, COLUMN_POOL_WAIT, span->pool_wait_ns);
    return write_row(exporter, &row, span->start_ns);
}

static bool on_operator(void *context, struct entry *session, const struct operator_span *span)
{
    struct exporter *exporter = context;
    if (!is_wanted(exporter, span->start_ns))
        return is_writable(exporter);
    struct row row = {.cells = {
                          [COLUMN_RECORD] = "operator",
                          [COLUMN_NAME] = span->type,
                          [COLUMN_SCOPE] = track_scope_name(SCOPE_SESSION),
                          [COLUMN_SUBJECT] = session ? session->definition->session.model : NULL,
                          [COLUMN_KIND] = span->provider,
                          [COLUMN_OUTCOME] = span->run_start_ns == UNKNOWN
                                                 ? span_outcome_name(OUTCOME_UNFINISHED)
                                                 : NULL,
                          [COLUMN_TEXT] = span->node,
                      }};
    set_id(&row, COLUMN_PID, span->pid);
    set_id(&row, COLUMN_TID, span->tid);
    set_id(&row, COLUMN_SESSION, span->session);
    row_set_integer(&row, COLUMN_VALUE, span->end_ns - span->start_ns - span->nested_ns);
    row_set_known(&row, COLUMN_DURATION, span->end_ns - span->start_ns);
    return write_row(exporter, &row, span->start_ns);
}

static bool on_cpu_sample(void *context, const struct cpu_sample *sample)
{
    struct exporter *exporter = context;
    if (!is_wanted(exporter, sample->time_ns))
        return is_writable(exporter);
    char stack[CPU_SAMPLE_MAX_FRAMES * sizeof " 0x0123456789abcdef"];
    for (size_t i = 0, length = 0; i < sample->frame_count; i++)
        length += (size_t)snprintf(stack + length, sizeof stack - length, "%s0x%" PRIx64,
                                   i ? " " : "", sample->frames[i]);
    const struct track_definition thread = {
        .scope = SCOPE_THREAD, .pid = sample->pid, .tid = sample->tid, .instance = ""};
    struct row row = {.cells = {
                          [COLUMN_RECORD] = "cpu_sample",
                          [COLUMN_SCOPE] = track_scope_name(SCOPE_THREAD),
                          [COLUMN_SUBJECT] = subject_of(exporter, &thread),
                          [COLUMN_TEXT] = stack,
                      }};
    set_id(&row, COLUMN_PID, sample->pid);
    set_id(&row, COLUMN_TID, sample->tid);
    row_set_known(&row, COLUMN_VALUE, sample->cpu);
    row_set_known(&row, COLUMN_DURATION, sample->interval_ns);
    return write_row(exporter, &row, sample->time_ns);
}

/* A line for each frame, innermost first: its function, module, file and line, between tabs. */
static void write_frames(struct buffer *out, const struct stack_sample *sample)
{
    for (size_t i = 0; i < sample->frame_count; i++) {
        const struct stack_frame *frame = &sample->frames[i];
        const char *const texts[] = {frame->function, frame->module, frame->file};
        for (size_t field = 0; field < COUNT_OF(texts); field++) {
            for (const char *at = texts[field]; *at; at++)
                buffer_add(out, *at == '\t' || *at == '\n' ? " " : at, 1);
            buffer_add(out, "\t", 1);
        }
        char line[16];
        if (frame->line)
            buffer_add(out, line, (size_t)snprintf(line, sizeof line, "%" PRIu32, frame->line));
        buffer_add(out, i + 1 < sample->frame_count ? "\n" : "", 1);
    }
}

static bool on_stack(void *context, const struct stack_sample *sample)
{
    struct exporter *exporter = context;
    if (!is_wanted(exporter, sample->time_ns))
        return is_writable(exporter);
    struct buffer frames = {0};
    write_frames(&frames, sample);
    const struct track_definition thread = {
        .scope = SCOPE_THREAD, .pid = sample->pid, .tid = sample->tid, .instance = ""};
    struct row row = {
        .cells = {
            [COLUMN_RECORD] = "stack",
            [COLUMN_NAME] = sample->frames[0].function,
            [COLUMN_SCOPE] = track_scope_name(SCOPE_THREAD),
            [COLUMN_SUBJECT] = subject_of(exporter, &thread),
            [COLUMN_KIND] = sample->frames[0].kind == FRAME_PYTHON ? "python" : "native",
            [COLUMN_TEXT] = (const char *)frames.bytes,
        }};
    set_id(&row, COLUMN_PID, sample->pid);
    set_id(&row, COLUMN_TID, sample->tid);
    row_set_integer(&row, COLUMN_DURATION, sample->weight_ns);
    bool written =
        frames.failed ? fail_for_memory(exporter) : write_row(exporter, &row, sample->time_ns);
    buffer_free(&frames);
    return written;
}

static bool on_mark(void *context, const struct mark *mark)
{
    struct exporter *exporter = context;
    if (!is_wanted(exporter, mark->start_ns))
        return is_writable(exporter);
    struct row row = {.cells = {
                          [COLUMN_RECORD] = "mark",
                          [COLUMN_NAME] = mark_kind_name(mark->kind),
                          [COLUMN_SUBJECT] = mark->name,
                      }};
    set_id(&row, COLUMN_PID, mark->pid);
    row_set_known(&row, COLUMN_VALUE, mark->tokens);
    row_set_known(&row, COLUMN_DURATION, mark->end_ns - mark->start_ns);
    if (mark->first_output_ns != UNKNOWN)
        row_set_integer(&row, COLUMN_FIRST_OUTPUT, mark->first_output_ns - mark->start_ns);
    return write_row(exporter, &row, mark->start_ns);
}

static bool on_note(void *context, const struct note *note)
{
    struct exporter *exporter = context;
    if (!is_wanted(exporter, note->time_ns))
        return is_writable(exporter);
    struct row row = {.cells = {
                          [COLUMN_RECORD] = "note",
                          [COLUMN_NAME] = note_kind_name(note->kind),
                          [COLUMN_TEXT] = note->text,
                      }};
    set_id(&row, COLUMN_PID, note->pid);
    row_set_integer(&row, COLUMN_VALUE, note->value);
    return write_row(exporter, &row, note->time_ns);
}

struct consumer exporter_consumer(struct exporter *exporter)
{
    return (struct consumer){
        .context = exporter,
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

static void free_parts(struct exporter *exporter)
{
    rows_destroy(exporter->rows);
    map_free(&exporter->entries);
    map_free(&exporter->tasks);
}

struct exporter *exporter_create(struct buffer *out, int64_t from_ns, int64_t to_ns)
{
    static const struct export_options json_lines = {.format = ROWS_JSONL};
    struct exporter *exporter = malloc(sizeof *exporter);
    if (exporter)
        *exporter = (struct exporter){
            .options = &json_lines, .range = range_make(from_ns, to_ns), .out = out};
    return exporter;
}

void exporter_hold(struct exporter *exporter, bool is_held)
{
    exporter->is_held = is_held;
}

bool exporter_has_reached_range(const struct exporter *exporter, struct error *error)
{
    return range_is_reached(&exporter->range, error);
}

void exporter_destroy(struct exporter *exporter)
{
    if (exporter)
        free_parts(exporter);
    free(exporter);
}

bool export_records(const struct export_options *options, struct losses *losses,
                    struct error *error)
{
    if (options->output && os_file_same(options->output, options->recording))
        return error_set(error, "%s is the recording itself: choose another output",
                         options->output);

    struct exporter exporter = {
        .options = options,
        .range = range_make(options->from_ns, options->to_ns),
    };
    struct consumer consumer = exporter_consumer(&exporter);
    bool done = recording_file_read(options->recording, &consumer, losses, error) &&
                range_is_reached(&exporter.range, error) && is_open(&exporter);
    if (exporter.failed)
        error_set(error, "%s", exporter.error.text);
    if (exporter.stream) {
        const char *name = options->output ? options->output : "standard output";
        done = os_file_close(exporter.stream, name, error) && done;
        if (!done && options->output)
            os_file_remove(options->output);
    }
    free_parts(&exporter);
    return done;
}
