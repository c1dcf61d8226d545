/* The adding half of the recorder. It appends to a batch, which a flush swaps for an empty one. */
#include "timeline/recorder.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/text.h"
#include "os/thread.h"
#include "timeline/chunk.h"
#include "timeline/fields.h"
#include "timeline/packer.h"

/* A batch asks for a flush when it has this many of one sort, and drops past the limits. */
#define FULL_COUNT ((size_t)32768)
#define FULL_BYTES ((size_t)1 << 20)
#define LIMIT_SAMPLES ((size_t)4 << 20)
#define LIMIT_COUNT ((size_t)1 << 20)
#define LIMIT_BYTES ((size_t)64 << 20)
#define FULL_STACK_RECORDS 4
#define LIMIT_STACK_RECORDS 1024

#define RECENT_TEXTS 4096

struct recorder {
    struct os_mutex *mutex;
    struct batch adding;
    uint32_t last_id;
    ARRAY(char *) unavailable;
    /* Numbers of texts, by their hash. One left over from an older batch merely fails to match. */
    uint32_t recent_texts[RECENT_TEXTS];
    /* The flushing thread's own. */
    struct batch flushing;
    struct packer *packer;
};

static int64_t clamp_time(int64_t time_ns)
{
    return min_i64(max_i64(time_ns, 0), TIME_LIMIT_NS - 1);
}

static void clear_stacks(struct batch *batch)
{
    while (batch->stacks.count)
        stack_writer_destroy(batch->stacks.items[--batch->stacks.count]);
}

static void batch_clear(struct batch *batch)
{
    clear_stacks(batch);
    ARRAY_EMPTY(batch->samples);
    ARRAY_EMPTY(batch->spans);
    ARRAY_EMPTY(batch->open_spans);
    ARRAY_EMPTY(batch->operators);
    ARRAY_EMPTY(batch->texts);
    ARRAY_EMPTY(batch->definitions);
    ARRAY_EMPTY(batch->notes);
    ARRAY_EMPTY(batch->marks);
    ARRAY_EMPTY(batch->retirements);
    ARRAY_EMPTY(batch->cpu_samples);
    ARRAY_EMPTY(batch->frames);
    buffer_empty(&batch->text_bytes);
    buffer_empty(&batch->field_bytes);
    memset(batch->dropped, 0, sizeof batch->dropped);
}

static void batch_free(struct batch *batch)
{
    clear_stacks(batch);
    free((void *)batch->stacks.items);
    free(batch->samples.items);
    free(batch->spans.items);
    free(batch->open_spans.items);
    free(batch->operators.items);
    free(batch->texts.items);
    free(batch->definitions.items);
    free(batch->notes.items);
    free(batch->marks.items);
    free(batch->retirements.items);
    free(batch->cpu_samples.items);
    free(batch->frames.items);
    buffer_free(&batch->text_bytes);
    buffer_free(&batch->field_bytes);
}

/* Takes back what was written from `offset` on, if it is incomplete or past the limit. */
static bool keep_bytes(struct buffer *bytes, size_t offset)
{
    bool keep = !bytes->failed && bytes->size <= LIMIT_BYTES;
    bytes->failed = false;
    if (!keep)
        bytes->size = offset;
    return keep;
}

struct recorder *recorder_create(recorder_output *output, void *context)
{
    struct recorder *recorder = calloc(1, sizeof *recorder);
    if (!recorder)
        return NULL;
    recorder->mutex = os_mutex_create();
    recorder->packer = packer_create(output, context);
    if (recorder->mutex && recorder->packer)
        return recorder;
    recorder_destroy(recorder);
    return NULL;
}

void recorder_set_storage(struct recorder *recorder, struct retention retention, bool uncompressed)
{
    packer_set_storage(recorder->packer, retention, uncompressed);
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    for (size_t i = 0; i < recorder->unavailable.count; i++)
        free(recorder->unavailable.items[i]);
    free((void *)recorder->unavailable.items);
    batch_free(&recorder->adding);
    batch_free(&recorder->flushing);
    packer_destroy(recorder->packer);
    os_mutex_destroy(recorder->mutex);
    free(recorder);
}

static uint32_t define_locked(struct recorder *recorder, struct definition definition)
{
    struct batch *batch = &recorder->adding;
    struct batch_definition added = {.offset = (uint32_t)batch->field_bytes.size,
                                     .kind = (uint8_t)definition.kind,
                                     .is_new = definition.id == 0};
    if (added.is_new)
        definition.id = recorder->last_id + 1; /* 0 once the ids have run out */
    definition_write(&batch->field_bytes, &definition);
    added.id = definition.id;
    added.size = (uint32_t)batch->field_bytes.size - added.offset;
    if (!keep_bytes(&batch->field_bytes, added.offset) || !added.id ||
        !ARRAY_PUSH(batch->definitions, added)) {
        batch->dropped[DROPPED_DEFINITIONS]++;
        return added.is_new ? 0 : added.id;
    }
    recorder->last_id += added.is_new;
    return added.id;
}

uint32_t recorder_define(struct recorder *recorder, const struct definition *definition)
{
    os_mutex_lock(recorder->mutex);
    uint32_t id = define_locked(recorder, *definition);
    os_mutex_unlock(recorder->mutex);
    return id;
}

uint32_t recorder_track(struct recorder *recorder, const struct track_definition *track)
{
    return recorder_define(recorder,
                           &(struct definition){.kind = DEFINITION_TRACK, .track = *track});
}

void recorder_unavailable(struct recorder *recorder, const char *what, const char *why,
                          const char *fix)
{
    os_mutex_lock(recorder->mutex);
    bool said = false;
    for (size_t i = 0; i < recorder->unavailable.count && !said; i++)
        said = strcmp(recorder->unavailable.items[i], what) == 0;
    struct definition definition = {.kind = DEFINITION_UNAVAILABLE,
                                    .unavailable = {what, why, fix}};
    char *copy = !said && define_locked(recorder, definition) ? text_duplicate(what) : NULL;
    if (copy && !ARRAY_PUSH(recorder->unavailable, copy))
        free(copy);
    os_mutex_unlock(recorder->mutex);
}

void recorder_retire(struct recorder *recorder, uint32_t id, int64_t time_ns)
{
    if (!id)
        return;
    struct batch_retirement added = {id, time_ns == UNKNOWN ? UNKNOWN : clamp_time(time_ns)};
    struct batch *batch = &recorder->adding;
    os_mutex_lock(recorder->mutex);
    if (batch->retirements.count >= LIMIT_COUNT || !ARRAY_PUSH(batch->retirements, added))
        batch->dropped[DROPPED_DEFINITIONS]++;
    os_mutex_unlock(recorder->mutex);
}

void recorder_sample(struct recorder *recorder, uint32_t track, int64_t time_ns, int64_t value)
{
    if (!track)
        return;
    struct batch_sample added = {.time_ns = clamp_time(time_ns), .value = value, .track = track};
    struct batch *batch = &recorder->adding;
    os_mutex_lock(recorder->mutex);
    if (batch->samples.count >= LIMIT_SAMPLES || !ARRAY_PUSH(batch->samples, added))
        batch->dropped[DROPPED_SAMPLES]++;
    os_mutex_unlock(recorder->mutex);
}

/* Finds or adds a span's text. False if it does not fit. */
static bool intern(struct recorder *recorder, const char *text, uint32_t *number)
{
    if (!text || !*text)
        return true;
    struct batch *batch = &recorder->adding;
    struct buffer *bytes = &batch->text_bytes;
    uint32_t *recent = &recorder->recent_texts[XXH3_64bits(text, strlen(text)) % RECENT_TEXTS];
    if (*recent == 0 || *recent > batch->texts.count ||
        strcmp((const char *)bytes->bytes + batch->texts.items[*recent - 1].offset, text) != 0) {
        struct batch_text added = {.offset = (uint32_t)bytes->size};
        stored_text_write(bytes, text);
        if (!keep_bytes(bytes, added.offset) || !ARRAY_PUSH(batch->texts, added))
            return false;
        *recent = (uint32_t)batch->texts.count;
    }
    *number = *recent;
    return true;
}

static void add_span(struct recorder *recorder, struct batch_spans *spans, const struct span *span)
{
    if (!span->session)
        return;
    struct batch_span added = {.span = *span};
    added.span.inputs = added.span.error = NULL;
    added.span.start_ns = clamp_time(span->start_ns);
    added.span.end_ns = max_i64(added.span.start_ns, clamp_time(span->end_ns));
    os_mutex_lock(recorder->mutex);
    bool kept = spans->count < LIMIT_COUNT && intern(recorder, span->inputs, &added.inputs) &&
                intern(recorder, span->error, &added.error) && ARRAY_PUSH(*spans, added);
    if (!kept && spans == &recorder->adding.spans)
        recorder->adding.dropped[DROPPED_SPANS]++;
    os_mutex_unlock(recorder->mutex);
}

void recorder_span(struct recorder *recorder, const struct span *span)
{
    add_span(recorder, &recorder->adding.spans, span);
}

void recorder_open_span(struct recorder *recorder, const struct span *span)
{
    add_span(recorder, &recorder->adding.open_spans, span);
}

void recorder_operator(struct recorder *recorder, const struct operator_span *span)
{
    if (!span->session)
        return;
    struct batch_operator added = {.span = *span};
    struct operator_span *kept = &added.span;
    kept->node = kept->type = kept->provider = NULL;
    kept->start_ns = clamp_time(span->start_ns);
    kept->end_ns = max_i64(kept->start_ns, clamp_time(span->end_ns));
    kept->nested_ns = min_i64(max_i64(span->nested_ns, 0), kept->end_ns - kept->start_ns);
    if (span->run_start_ns != UNKNOWN)
        kept->run_start_ns = clamp_time(span->run_start_ns);
    struct batch *batch = &recorder->adding;
    os_mutex_lock(recorder->mutex);
    if (batch->operators.count >= LIMIT_COUNT ||
        !intern(recorder, span->node, &added.texts[OPERATOR_NODE]) ||
        !intern(recorder, span->type, &added.texts[OPERATOR_TYPE]) ||
        !intern(recorder, span->provider, &added.texts[OPERATOR_PROVIDER]) ||
        !ARRAY_PUSH(batch->operators, added))
        batch->dropped[DROPPED_OPERATORS]++;
    os_mutex_unlock(recorder->mutex);
}

void recorder_cpu_sample(struct recorder *recorder, const struct cpu_sample *sample)
{
    if (!sample->frame_count)
        return;
    struct cpu_sample added = *sample;
    added.time_ns = clamp_time(sample->time_ns);
    added.frames = NULL;
    if (added.frame_count > CPU_SAMPLE_MAX_FRAMES)
        added.frame_count = CPU_SAMPLE_MAX_FRAMES;
    struct batch *batch = &recorder->adding;
    os_mutex_lock(recorder->mutex);
    size_t frame_count = batch->frames.count + added.frame_count;
    if (batch->cpu_samples.count < LIMIT_COUNT && frame_count * sizeof(uint64_t) <= LIMIT_BYTES &&
        ARRAY_RESERVE(batch->frames, frame_count) && ARRAY_PUSH(batch->cpu_samples, added)) {
        memcpy(batch->frames.items + batch->frames.count, sample->frames,
               added.frame_count * sizeof(uint64_t));
        batch->frames.count = frame_count;
    } else {
        batch->dropped[DROPPED_CPU_SAMPLES]++;
    }
    os_mutex_unlock(recorder->mutex);
}

/* NULL if the batch can take no more. */
static struct stack_writer *open_stack_writer(struct batch *batch)
{
    size_t count = batch->stacks.count;
    if (count && !stack_writer_is_full(batch->stacks.items[count - 1]))
        return batch->stacks.items[count - 1];
    struct stack_writer *writer = count < LIMIT_STACK_RECORDS ? stack_writer_create() : NULL;
    if (writer && ARRAY_PUSH(batch->stacks, writer))
        return writer;
    stack_writer_destroy(writer);
    return NULL;
}

void recorder_stack(struct recorder *recorder, const struct stack_sample *sample)
{
    if (!sample->frame_count)
        return;
    struct stack_sample added = *sample;
    added.time_ns = clamp_time(sample->time_ns);
    added.weight_ns = min_i64(max_i64(sample->weight_ns, 0), STACK_MAX_WEIGHT_NS);
    if (added.frame_count > STACK_MAX_FRAMES)
        added.frame_count = STACK_MAX_FRAMES;
    os_mutex_lock(recorder->mutex);
    struct stack_writer *writer = open_stack_writer(&recorder->adding);
    if (!writer || !stack_writer_add(writer, &added))
        recorder->adding.dropped[DROPPED_STACKS]++;
    os_mutex_unlock(recorder->mutex);
}

void recorder_note(struct recorder *recorder, const struct note *note)
{
    struct note clamped = *note;
    clamped.time_ns = clamp_time(note->time_ns);
    struct batch *batch = &recorder->adding;
    os_mutex_lock(recorder->mutex);
    struct batch_note added = {.time_ns = clamped.time_ns,
                               .offset = (uint32_t)batch->field_bytes.size};
    note_write(&batch->field_bytes, &clamped);
    added.size = (uint32_t)batch->field_bytes.size - added.offset;
    if (!keep_bytes(&batch->field_bytes, added.offset) || !ARRAY_PUSH(batch->notes, added))
        batch->dropped[DROPPED_NOTES]++;
    os_mutex_unlock(recorder->mutex);
}

void recorder_mark(struct recorder *recorder, const struct mark *mark)
{
    struct mark clamped = *mark;
    clamped.start_ns = clamp_time(mark->start_ns);
    clamped.end_ns = max_i64(clamped.start_ns, clamp_time(mark->end_ns));
    if (mark->first_output_ns != UNKNOWN)
        clamped.first_output_ns =
            min_i64(max_i64(mark->first_output_ns, clamped.start_ns), clamped.end_ns);
    struct batch *batch = &recorder->adding;
    os_mutex_lock(recorder->mutex);
    struct batch_mark added = {clamped.start_ns, clamped.end_ns, (uint32_t)batch->field_bytes.size,
                               0};
    mark_write(&batch->field_bytes, &clamped);
    added.size = (uint32_t)batch->field_bytes.size - added.offset;
    if (!keep_bytes(&batch->field_bytes, added.offset) || !ARRAY_PUSH(batch->marks, added))
        batch->dropped[DROPPED_MARKS]++;
    os_mutex_unlock(recorder->mutex);
}

bool recorder_is_full(struct recorder *recorder)
{
    const struct batch *batch = &recorder->adding;
    os_mutex_lock(recorder->mutex);
    bool full = batch->samples.count >= FULL_COUNT || batch->spans.count >= FULL_COUNT ||
                batch->operators.count >= FULL_COUNT || batch->retirements.count >= FULL_COUNT ||
                batch->cpu_samples.count >= FULL_COUNT ||
                batch->frames.count * sizeof(uint64_t) >= FULL_BYTES ||
                batch->stacks.count > FULL_STACK_RECORDS ||
                batch->text_bytes.size + batch->field_bytes.size >= FULL_BYTES;
    os_mutex_unlock(recorder->mutex);
    return full;
}

void recorder_flush(struct recorder *recorder, int64_t now_ns, int64_t wall_ns, bool last)
{
    struct batch empty = recorder->flushing;
    os_mutex_lock(recorder->mutex);
    recorder->flushing = recorder->adding;
    recorder->adding = empty;
    os_mutex_unlock(recorder->mutex);
    packer_flush(recorder->packer, &recorder->flushing, clamp_time(now_ns), clamp_time(wall_ns),
                 last);
    batch_clear(&recorder->flushing);
}
