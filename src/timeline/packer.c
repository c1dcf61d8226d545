#include "timeline/packer.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/memory.h"
#include "timeline/chunk.h"
#include "timeline/cpu_block.h"
#include "timeline/fields.h"
#include "timeline/span_block.h"

/* A chunk is sealed once it is this large. No record is large enough to take it past the limit. */
#define FULL_CHUNK_BYTES ((size_t)1 << 20)

/* A live definition. They are listed in the order of their ids. */
struct live {
    uint32_t id;
    struct sample_chain chain;
    uint8_t kind;
    bool changed;
    uint32_t size;
    uint8_t *bytes; /* its stored form */
    struct live *previous, *next;
};

struct packer {
    recorder_output *output;
    void *context;
    struct retention retention;
    struct map live_by_id;
    struct live list; /* the head of a ring */
    size_t live_bytes;

    struct chunk_header header;
    size_t chunk_spans, chunk_cpu_samples;
    size_t chunk_operators;
    size_t chunk_stacks;
    bool segment_due, flushed_before;
    bool abandoned; /* the output loses what it gets, so the rest of this flush is not tried */
    int64_t segment_since_ns;
    size_t segment_bytes;

    /* Scratch space, kept between flushes. */
    struct buffer records, record, chunk;
    ARRAY(struct live *) selected;
    uint32_t block_serial;
    struct sample_writer samples;
    struct span_block block;
    struct operator_block operator_block;
    struct cpu_block cpu_block;
};

/* Chunks and segments. */

static void include_time(struct packer *packer, int64_t time_ns)
{
    struct chunk_times *times = &packer->header.times;
    times->first_ns = min_i64(times->first_ns, time_ns);
    times->last_ns = max_i64(times->last_ns, time_ns);
}

static void reset_chunk(struct packer *packer, uint32_t flags)
{
    buffer_clear(&packer->records);
    packer->chunk_spans = packer->chunk_cpu_samples = 0;
    packer->chunk_operators = 0;
    packer->chunk_stacks = 0;
    packer->header.flags = flags;
    packer->header.times.first_ns = INT64_MAX;
    packer->header.times.last_ns = 0;
}

static void output_chunk(struct packer *packer)
{
    struct chunk_header *header = &packer->header;
    if (header->times.first_ns > header->times.last_ns)
        include_time(packer, header->times.now_ns);
    if (!packer->flushed_before) {
        header->since_ns = min_i64(header->since_ns, header->times.first_ns);
        packer->segment_since_ns = header->since_ns;
    }
    bool kept = !packer->abandoned && chunk_seal(&packer->chunk, header, &packer->records) &&
                packer->output(packer->context, packer->chunk.bytes, packer->chunk.size);
    header->sequence++;
    packer->segment_bytes += packer->chunk.size;
    packer->segment_due = !kept;
    reset_chunk(packer, kept ? 0 : CHUNK_FOLLOWS_LOSS);
}

static void add_record(struct packer *packer, enum record_kind kind, const void *bytes, size_t size)
{
    buffer_add_varint(&packer->records, kind);
    buffer_add_block(&packer->records, bytes, size);
}

/* Adds what was written to `record`. */
static void end_record(struct packer *packer, enum record_kind kind)
{
    add_record(packer, kind, packer->record.bytes, packer->record.size);
    packer->records.failed |= packer->record.failed;
    buffer_clear(&packer->record);
}

static void start_segment(struct packer *packer)
{
    packer->segment_due = false;
    packer->segment_since_ns = packer->header.since_ns;
    packer->segment_bytes = 0;
    packer->header.flags |= CHUNK_STARTS_SEGMENT;
    for (struct live *live = packer->list.next; live != &packer->list; live = live->next) {
        if (packer->records.size >= FULL_CHUNK_BYTES)
            output_chunk(packer);
        if (packer->segment_due) {
            packer->abandoned = true;
            return;
        }
        add_record(packer, RECORD_DEFINITION, live->bytes, live->size);
        live->changed = false;
    }
    packer->header.flags |= CHUNK_ENDS_RESTATING;
}

static void next_chunk(struct packer *packer)
{
    output_chunk(packer);
    if (packer->segment_due && !packer->abandoned)
        start_segment(packer);
}

static void make_room(struct packer *packer)
{
    if (packer->records.size >= FULL_CHUNK_BYTES)
        next_chunk(packer);
}

/* Definitions. */

static struct live *find_live(const struct packer *packer, uint32_t id, enum definition_kind kind)
{
    struct live *live = map_get(&packer->live_by_id, id);
    return live && live->kind == kind ? live : NULL;
}

static struct live *add_live(struct packer *packer, const struct batch_definition *definition)
{
    struct live *live = memory_allocate(sizeof *live);
    if (!live || packer->live_by_id.count >= LIVE_MAX_DEFINITIONS ||
        !map_put(&packer->live_by_id, definition->id, live)) {
        free(live);
        return NULL;
    }
    *live = (struct live){.id = definition->id,
                          .kind = definition->kind,
                          .previous = packer->list.previous,
                          .next = &packer->list};
    live->previous->next = live->next->previous = live;
    return live;
}

static void remove_live(struct packer *packer, struct live *live)
{
    map_remove(&packer->live_by_id, live->id);
    live->previous->next = live->next;
    live->next->previous = live->previous;
    packer->live_bytes -= live->size;
    free(live->bytes);
    free(live);
}

/* Updates what is alive, and selects what changed. False if the definition does not fit. */
static bool apply_definition(struct packer *packer, const struct batch_definition *definition,
                             const uint8_t *stored)
{
    struct live *live = find_live(packer, definition->id, definition->kind);
    if (!live && !definition->is_new)
        return true; /* it was retired */
    if (packer->live_bytes + definition->size > LIVE_MAX_BYTES ||
        !ARRAY_RESERVE(packer->selected, packer->selected.count + 1))
        return false;
    uint8_t *bytes = memory_allocate(definition->size);
    if (bytes && !live)
        live = add_live(packer, definition);
    if (!bytes || !live) {
        free(bytes);
        return false;
    }
    free(live->bytes);
    packer->live_bytes = packer->live_bytes - live->size + definition->size;
    live->bytes = memcpy(bytes, stored, definition->size);
    live->size = definition->size;
    if (!live->changed)
        packer->selected.items[packer->selected.count++] = live;
    live->changed = true;
    return true;
}

static int compare_ids(const void *left, const void *right)
{
    uint32_t a = (*(struct live *const *)left)->id, b = (*(struct live *const *)right)->id;
    return (a > b) - (a < b);
}

static void pack_definitions(struct packer *packer, struct batch *batch)
{
    packer->selected.count = 0;
    for (size_t i = 0; i < batch->definitions.count; i++) {
        const struct batch_definition *definition = &batch->definitions.items[i];
        if (!apply_definition(packer, definition, batch->field_bytes.bytes + definition->offset))
            batch->dropped[DROPPED_DEFINITIONS]++;
    }
    if (packer->segment_due)
        start_segment(packer);
    else if (packer->selected.count > 1)
        qsort((void *)packer->selected.items, packer->selected.count, sizeof(struct live *),
              compare_ids);
    for (size_t i = 0; i < packer->selected.count; i++) {
        struct live *live = packer->selected.items[i];
        make_room(packer);
        if (live->changed)
            add_record(packer, RECORD_DEFINITION, live->bytes, live->size);
        live->changed = false;
    }
}

static void pack_retirements(struct packer *packer, const struct batch *batch)
{
    for (size_t i = 0; i < batch->retirements.count; i++) {
        const struct batch_retirement *retirement = &batch->retirements.items[i];
        struct live *live = map_get(&packer->live_by_id, retirement->id);
        if (!live)
            continue;
        make_room(packer);
        buffer_add_varint(&packer->record, retirement->id);
        buffer_add_signed(&packer->record, retirement->time_ns);
        end_record(packer, RECORD_RETIREMENT);
        if (retirement->time_ns != UNKNOWN)
            include_time(packer, retirement->time_ns);
        remove_live(packer, live);
    }
}

/* Samples. */

static struct sample_chain *find_chain(void *context, uint32_t id)
{
    struct live *track = find_live(context, id, DEFINITION_TRACK);
    return track ? &track->chain : NULL;
}

static bool write_samples(struct packer *packer, struct batch_sample *samples, size_t count)
{
    struct sample_writer *writer = &packer->samples;
    if (!sample_writer_write(writer, &packer->record, samples, count, find_chain, packer))
        return false;
    for (size_t i = 0; i < writer->times.count; i++)
        include_time(packer, writer->times.items[i]);
    end_record(packer, RECORD_SAMPLES);
    return true;
}

static void pack_samples(struct packer *packer, struct batch *batch)
{
    for (size_t at = 0; at < batch->samples.count; at += CHUNK_MAX_SAMPLES) {
        int64_t count = min_i64((int64_t)(batch->samples.count - at), CHUNK_MAX_SAMPLES);
        if (at)
            next_chunk(packer);
        make_room(packer);
        if (!write_samples(packer, batch->samples.items + at, (size_t)count))
            batch->dropped[DROPPED_SAMPLES] += count;
    }
}

static void pack_cpu_samples(struct packer *packer, struct batch *batch)
{
    struct cpu_block *block = &packer->cpu_block;
    const uint64_t *frames = batch->frames.items;
    for (size_t at = 0; at < batch->cpu_samples.count;) {
        if (packer->chunk_cpu_samples + CPU_BLOCK_MAX > CHUNK_MAX_CPU_SAMPLES)
            next_chunk(packer);
        make_room(packer);
        cpu_block_clear(block);
        while (at < batch->cpu_samples.count && !cpu_block_is_full(block)) {
            struct cpu_sample sample = batch->cpu_samples.items[at++];
            sample.frames = frames;
            frames += sample.frame_count;
            batch->dropped[DROPPED_CPU_SAMPLES] += !cpu_block_add(block, &sample);
            include_time(packer, sample.time_ns);
        }
        packer->chunk_cpu_samples += block->count;
        cpu_block_write(&packer->record, block);
        end_record(packer, RECORD_CPU_SAMPLES);
    }
}

static void pack_stacks(struct packer *packer, const struct batch *batch)
{
    for (size_t i = 0; i < batch->stacks.count; i++) {
        int64_t first_ns, last_ns;
        size_t count = stack_writer_extent(batch->stacks.items[i], &first_ns, &last_ns);
        if (!count)
            continue;
        if (packer->chunk_stacks + count > CHUNK_MAX_STACKS)
            next_chunk(packer);
        make_room(packer);
        packer->chunk_stacks += count;
        include_time(packer, first_ns);
        include_time(packer, last_ns);
        stack_writer_write(&packer->record, batch->stacks.items[i]);
        end_record(packer, RECORD_STACKS);
    }
}

/* Spans and notes. */

static uint32_t number_in_block(struct packer *packer, struct batch *batch, uint32_t number)
{
    if (!number)
        return 0;
    struct batch_text *text = &batch->texts.items[number - 1];
    if (text->block != packer->block_serial) {
        text->block = packer->block_serial;
        text->number =
            span_block_add_text(&packer->block, (char *)batch->text_bytes.bytes + text->offset);
    }
    return text->number;
}

/* Returns how many were left out, because their session is not alive. */
static int64_t pack_spans(struct packer *packer, struct batch *batch,
                          const struct batch_spans *spans, enum record_kind kind)
{
    int64_t orphans = 0;
    for (size_t at = 0; at < spans->count;) {
        if (packer->chunk_spans + SPAN_BLOCK_MAX > CHUNK_MAX_SPANS)
            next_chunk(packer);
        make_room(packer);
        span_block_clear(&packer->block);
        packer->block_serial++;
        while (at < spans->count && !span_block_is_full(&packer->block)) {
            const struct batch_span *added = &spans->items[at++];
            if (!find_live(packer, added->span.session, DEFINITION_SESSION)) {
                orphans++;
                continue;
            }
            uint32_t inputs = number_in_block(packer, batch, added->inputs);
            span_block_add(&packer->block, &added->span, inputs,
                           number_in_block(packer, batch, added->error));
            include_time(packer, added->span.start_ns);
            include_time(packer, added->span.end_ns);
        }
        packer->chunk_spans += packer->block.count;
        span_block_write(&packer->record, &packer->block);
        end_record(packer, kind);
    }
    return orphans;
}

static void add_operator(struct packer *packer, struct batch *batch,
                         const struct batch_operator *added)
{
    uint32_t numbers[OPERATOR_TEXTS] = {0};
    for (size_t i = 0; i < OPERATOR_TEXTS; i++) {
        if (!added->texts[i])
            continue;
        struct batch_text *text = &batch->texts.items[added->texts[i] - 1];
        if (text->block != packer->block_serial) {
            text->block = packer->block_serial;
            text->number = operator_block_add_text(&packer->operator_block,
                                                   (char *)batch->text_bytes.bytes + text->offset);
        }
        numbers[i] = text->number;
    }
    operator_block_add(&packer->operator_block, &added->span, numbers);
    include_time(packer, added->span.start_ns);
    include_time(packer, added->span.end_ns);
}

static void pack_operators(struct packer *packer, struct batch *batch)
{
    struct operator_block *block = &packer->operator_block;
    for (size_t at = 0; at < batch->operators.count;) {
        if (packer->chunk_operators + OPERATOR_BLOCK_MAX > CHUNK_MAX_OPERATORS)
            next_chunk(packer);
        make_room(packer);
        operator_block_clear(block);
        packer->block_serial++;
        while (at < batch->operators.count && !operator_block_is_full(block))
            add_operator(packer, batch, &batch->operators.items[at++]);
        packer->chunk_operators += block->count;
        operator_block_write(&packer->record, block);
        end_record(packer, RECORD_OPERATORS);
    }
}

static void pack_marks(struct packer *packer, const struct batch *batch)
{
    for (size_t i = 0; i < batch->marks.count; i++) {
        const struct batch_mark *mark = &batch->marks.items[i];
        make_room(packer);
        add_record(packer, RECORD_MARK, batch->field_bytes.bytes + mark->offset, mark->size);
        include_time(packer, mark->start_ns);
        include_time(packer, mark->end_ns);
    }
}

static void pack_notes(struct packer *packer, const struct batch *batch)
{
    static const char *const names[DROPPED_KINDS] = {"definitions",   "samples",   "spans",
                                                     "notes",         "operators", "CPU samples",
                                                     "stack samples", "marks"};
    for (size_t i = 0; i < batch->notes.count; i++) {
        const struct batch_note *note = &batch->notes.items[i];
        make_room(packer);
        add_record(packer, RECORD_NOTE, batch->field_bytes.bytes + note->offset, note->size);
        include_time(packer, note->time_ns);
    }
    for (size_t kind = 0; kind < DROPPED_KINDS; kind++) {
        if (!batch->dropped[kind])
            continue;
        struct note note = {.kind = NOTE_DROPPED,
                            .time_ns = packer->header.times.now_ns,
                            .value = batch->dropped[kind],
                            .text = names[kind]};
        note_write(&packer->record, &note);
        end_record(packer, RECORD_NOTE);
        include_time(packer, note.time_ns);
    }
}

static void trim_scratch(struct packer *packer)
{
    buffer_empty(&packer->records);
    buffer_empty(&packer->record);
    buffer_empty(&packer->chunk);
    ARRAY_EMPTY(packer->selected); // NOLINT(bugprone-sizeof-expression)
    sample_writer_trim(&packer->samples);
}

void packer_flush(struct packer *packer, struct batch *batch, int64_t now_ns, int64_t wall_ns,
                  bool last)
{
    struct chunk_header *header = &packer->header;
    header->since_ns = packer->flushed_before ? min_i64(header->times.now_ns, now_ns) : now_ns;
    header->times.now_ns = now_ns;
    header->times.wall_ns = wall_ns;
    packer->abandoned = false;
    packer->block_serial = 0;
    /* Where much is alive, segments grow, so that restating stays a small part of them. */
    if (now_ns - packer->segment_since_ns > retention_segment_ns(packer->retention) ||
        packer->segment_bytes > retention_segment_bytes(packer->retention) + 4 * packer->live_bytes)
        packer->segment_due = true;

    pack_definitions(packer, batch);
    pack_samples(packer, batch);
    pack_cpu_samples(packer, batch);
    pack_stacks(packer, batch);
    batch->dropped[DROPPED_SPANS] += pack_spans(packer, batch, &batch->spans, RECORD_SPANS);
    pack_operators(packer, batch);
    pack_marks(packer, batch);
    pack_notes(packer, batch);
    pack_retirements(packer, batch);
    pack_spans(packer, batch, &batch->open_spans, RECORD_OPEN_SPANS);
    header->flags |= last ? CHUNK_IS_LAST : 0;
    output_chunk(packer);
    packer->flushed_before = true;
    trim_scratch(packer);
}

struct packer *packer_create(recorder_output *output, void *context)
{
    struct packer *packer = memory_zeroed(1, sizeof *packer);
    if (!packer)
        return NULL;
    packer->output = output;
    packer->context = context;
    packer->list.previous = packer->list.next = &packer->list;
    packer->segment_due = true;
    reset_chunk(packer, 0);
    return packer;
}

void packer_set_storage(struct packer *packer, struct retention retention, bool uncompressed)
{
    packer->retention = retention;
    packer->header.uncompressed = uncompressed;
}

void packer_destroy(struct packer *packer)
{
    if (!packer)
        return;
    struct live *live;
    MAP_FOR_EACH (live, &packer->live_by_id) {
        free(live->bytes);
        free(live);
    }
    map_free(&packer->live_by_id);
    buffer_free(&packer->records);
    buffer_free(&packer->record);
    buffer_free(&packer->chunk);
    free((void *)packer->selected.items);
    cpu_block_free(&packer->cpu_block);
    sample_writer_free(&packer->samples);
    free(packer);
}
