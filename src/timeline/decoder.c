#include "timeline/decoder.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/map.h"
#include "timeline/chunk.h"
#include "timeline/cpu_block.h"
#include "timeline/fields.h"
#include "timeline/operator_block.h"
#include "timeline/sample_block.h"
#include "timeline/span_block.h"
#include "timeline/stack_block.h"

struct live {
    struct entry entry;
    struct definition definition; /* its text lies in `bytes` */
    uint8_t *bytes;               /* its stored form */
    size_t size;
    uint64_t segment; /* the last one that stated it */
};

struct decoder {
    struct consumer consumer;
    bool stopped;

    struct map live_by_id;
    size_t live_bytes;
    uint64_t segment;
    bool segment_whole; /* nothing has been lost since the segment's start */

    struct losses losses;
    bool started, closed;
    uint32_t next_sequence;
    int64_t unreadable; /* chunks without a sound header, since the last that had one */
    int64_t previous_now_ns, lost_at_ns, lost_until_ns, kept_from_ns;

    /* Of the chunk being read. */
    size_t span_count, cpu_sample_count;
    size_t operator_count;
    size_t stack_count;
    bool lacks_definitions;
    struct buffer open_spans; /* a block for each such record */

    /* Scratch space. */
    struct buffer records;
    struct sample_reader samples;
    ARRAY(struct live *) ended;
    struct span_block block;
    struct operator_block operator_block;
    struct cpu_block cpu_block;
    struct stack_reader *stacks; /* NULL until it is needed */
};

/* Passes on `fine`. Once it was false, nothing more is decoded. */
static bool proceed(struct decoder *decoder, bool fine)
{
    decoder->stopped |= !fine;
    return fine;
}

/* NULL if it is of another kind, or its definition was lost. */
static struct entry *find_entry(struct decoder *decoder, uint64_t id, enum definition_kind kind)
{
    struct live *live = map_get(&decoder->live_by_id, id);
    if (live && live->definition.kind == kind)
        return &live->entry;
    decoder->lacks_definitions |= !decoder->segment_whole;
    return NULL;
}

/* Definitions. */

static struct live *add_live(struct decoder *decoder, uint32_t id)
{
    struct live *live = calloc(1, sizeof *live);
    if (!live || !map_put(&decoder->live_by_id, id, live)) {
        free(live);
        return NULL;
    }
    live->entry.definition = &live->definition;
    return live;
}

static void read_definition(struct decoder *decoder, struct cursor *in)
{
    const uint8_t *stored = in->at;
    size_t size = cursor_left(in);
    struct definition definition;
    if (!definition_read(in, &definition))
        return;
    struct live *live = map_get(&decoder->live_by_id, definition.id);
    if (live && live->size == size && memcmp(live->bytes, stored, size) == 0) {
        live->segment = decoder->segment;
        return;
    }
    if (decoder->live_bytes + size > LIVE_MAX_BYTES ||
        (live ? live->definition.kind != definition.kind
              : decoder->live_by_id.count >= LIVE_MAX_DEFINITIONS)) {
        cursor_fail(in);
        return;
    }
    uint8_t *bytes = malloc(size);
    if (bytes && !live)
        live = add_live(decoder, definition.id);
    if (!bytes || !live) {
        free(bytes);
        decoder->stopped = true;
        return;
    }
    uint8_t *replaced = live->bytes;
    decoder->live_bytes = decoder->live_bytes - live->size + size;
    live->bytes = memcpy(bytes, stored, size);
    live->size = size;
    live->segment = decoder->segment;
    struct cursor copy = cursor_over(bytes, size);
    definition_read(&copy, &live->definition);
    if (decoder->consumer.define)
        proceed(decoder, decoder->consumer.define(decoder->consumer.context, &live->entry));
    free(replaced);
}

static void retire(struct decoder *decoder, struct live *live, int64_t time_ns)
{
    if (decoder->consumer.retire)
        proceed(decoder,
                decoder->consumer.retire(decoder->consumer.context, &live->entry, time_ns));
    map_remove(&decoder->live_by_id, live->definition.id);
    decoder->live_bytes -= live->size;
    free(live->bytes);
    free(live);
}

static void read_retirement(struct decoder *decoder, struct cursor *in)
{
    struct live *live = map_get(&decoder->live_by_id, cursor_varint(in));
    int64_t time_ns = cursor_signed(in);
    if (time_ns != UNKNOWN && !time_is_valid(time_ns))
        cursor_fail(in);
    if (live && !in->failed)
        retire(decoder, live, time_ns);
}

static int compare_newest_first(const void *left, const void *right)
{
    uint32_t a = (*(struct live *const *)left)->definition.id;
    uint32_t b = (*(struct live *const *)right)->definition.id;
    return (a < b) - (a > b);
}

/* Retires what was last stated before `segment`, newest first, as it mostly names older things. */
static void retire_older(struct decoder *decoder, uint64_t segment)
{
    decoder->ended.count = 0;
    struct live *live;
    MAP_FOR_EACH (live, &decoder->live_by_id)
        if (live->segment < segment)
            proceed(decoder, ARRAY_PUSH(decoder->ended, live));
    if (decoder->ended.count > 1)
        qsort((void *)decoder->ended.items, decoder->ended.count, sizeof(struct live *),
              compare_newest_first);
    for (size_t i = 0; i < decoder->ended.count; i++)
        retire(decoder, decoder->ended.items[i], UNKNOWN);
}

/* Samples, spans and notes. */

/* False if `count` more would take `total` past `limit`. */
static bool count_within(size_t *total, uint64_t count, size_t limit)
{
    if (count > limit - *total)
        return false;
    *total += (size_t)count;
    return true;
}

static bool give_samples(void *context, uint64_t id, const struct sample *samples, size_t count)
{
    struct decoder *decoder = context;
    struct entry *track = find_entry(decoder, id, DEFINITION_TRACK);
    const struct consumer *consumer = &decoder->consumer;
    return !track || !consumer->samples ||
           proceed(decoder, consumer->samples(consumer->context, track, samples, count));
}

static bool read_samples(struct decoder *decoder, struct cursor *in)
{
    bool is_sound = sample_reader_read(&decoder->samples, in, give_samples, decoder);
    return proceed(decoder, !decoder->samples.lacked_memory) && is_sound;
}

static bool read_spans(struct decoder *decoder, struct cursor *in, bool unfinished)
{
    struct span_block *block = &decoder->block;
    const struct consumer *consumer = &decoder->consumer;
    if (!span_block_read(in, block) ||
        !count_within(&decoder->span_count, block->count, CHUNK_MAX_SPANS))
        return false;
    struct entry *session = NULL;
    for (size_t i = 0; i < block->count; i++) {
        struct span span;
        if (!span_block_take(block, i, &span))
            return false;
        if (unfinished)
            span.outcome = OUTCOME_UNFINISHED;
        if (!session || session->definition->id != span.session)
            session = find_entry(decoder, span.session, DEFINITION_SESSION);
        if (session && consumer->span &&
            !proceed(decoder, consumer->span(consumer->context, session, &span)))
            return false;
    }
    return true;
}

static bool read_operators(struct decoder *decoder, struct cursor *in)
{
    struct operator_block *block = &decoder->operator_block;
    const struct consumer *consumer = &decoder->consumer;
    if (!operator_block_read(in, block) ||
        !count_within(&decoder->operator_count, block->count, CHUNK_MAX_OPERATORS))
        return false;
    for (size_t i = 0; i < block->count; i++) {
        struct operator_span span;
        if (!operator_block_take(block, i, &span))
            return false;
        if (!consumer->operator_span)
            continue;
        struct live *live = map_get(&decoder->live_by_id, span.session);
        struct entry *session =
            live && live->definition.kind == DEFINITION_SESSION ? &live->entry : NULL;
        if (!proceed(decoder, consumer->operator_span(consumer->context, session, &span)))
            return false;
    }
    return true;
}

static bool read_cpu_samples(struct decoder *decoder, struct cursor *in)
{
    struct cpu_block *block = &decoder->cpu_block;
    const struct consumer *consumer = &decoder->consumer;
    if (!cpu_block_read(in, block)) {
        proceed(decoder, in->failed); /* otherwise memory ran out */
        return false;
    }
    if (!count_within(&decoder->cpu_sample_count, block->count, CHUNK_MAX_CPU_SAMPLES))
        return false;
    for (size_t i = 0; consumer->cpu_sample && i < block->count; i++) {
        struct cpu_sample sample = cpu_block_take(block, i);
        if (!proceed(decoder, consumer->cpu_sample(consumer->context, &sample)))
            return false;
    }
    return true;
}

static bool read_stacks(struct decoder *decoder, struct cursor *in)
{
    const struct consumer *consumer = &decoder->consumer;
    if (!decoder->stacks && !proceed(decoder, (decoder->stacks = stack_reader_create()) != NULL))
        return false;
    size_t count = stack_reader_read(decoder->stacks, in);
    if (in->failed || !count_within(&decoder->stack_count, count, CHUNK_MAX_STACKS))
        return false;
    for (size_t i = 0; consumer->stack && i < count; i++) {
        struct stack_sample sample = stack_reader_take(decoder->stacks, i);
        if (!proceed(decoder, consumer->stack(consumer->context, &sample)))
            return false;
    }
    return true;
}

static void read_note(struct decoder *decoder, struct cursor *in)
{
    struct note note;
    if (note_read(in, &note) && decoder->consumer.note)
        proceed(decoder, decoder->consumer.note(decoder->consumer.context, &note));
}

static void read_mark(struct decoder *decoder, struct cursor *in)
{
    struct mark mark;
    if (mark_read(in, &mark) && decoder->consumer.mark)
        proceed(decoder, decoder->consumer.mark(decoder->consumer.context, &mark));
}

/* False if the record is malformed. */
static bool read_record(struct decoder *decoder, uint64_t kind, struct cursor *in)
{
    switch (kind) {
    case RECORD_DEFINITION:
        read_definition(decoder, in);
        break;
    case RECORD_SAMPLES:
        return read_samples(decoder, in) && !in->failed;
    case RECORD_SPANS:
        return read_spans(decoder, in, false);
    case RECORD_OPERATORS:
        return read_operators(decoder, in);
    case RECORD_CPU_SAMPLES:
        return read_cpu_samples(decoder, in);
    case RECORD_STACKS:
        return read_stacks(decoder, in);
    case RECORD_MARK:
        read_mark(decoder, in);
        break;
    case RECORD_NOTE:
        read_note(decoder, in);
        break;
    case RECORD_RETIREMENT:
        read_retirement(decoder, in);
        break;
    case RECORD_OPEN_SPANS:
        buffer_add_block(&decoder->open_spans, in->at, cursor_left(in));
        proceed(decoder, !decoder->open_spans.failed);
        break;
    default: /* from a later version */
        break;
    }
    return !in->failed;
}

/* Chunks. */

static void count_loss(struct decoder *decoder, int64_t chunks, int64_t from_ns, int64_t to_ns)
{
    decoder->losses.lost_chunks += chunks;
    decoder->segment_whole = false;
    /* The chunks of one flush cover the same time, which counts once. */
    from_ns = max_i64(from_ns, decoder->lost_until_ns);
    if (to_ns > from_ns) {
        decoder->losses.lost_ns += to_ns - from_ns;
        decoder->lost_until_ns = to_ns;
        decoder->lost_at_ns = from_ns + (to_ns - from_ns) / 2;
    }
}

/* Counts the chunks that are missing before this one. False if it is out of its place. */
static bool follow_sequence(struct decoder *decoder, const struct chunk_header *header)
{
    int64_t missing = (uint32_t)(header->sequence - decoder->next_sequence);
    if (!decoder->started) {
        /* A stream may begin with any segment. */
        bool late = header->flags & CHUNK_FOLLOWS_LOSS || !(header->flags & CHUNK_STARTS_SEGMENT);
        missing = max_i64(decoder->unreadable, late);
        decoder->previous_now_ns = header->since_ns;
        decoder->kept_from_ns = header->sequence && !missing ? header->since_ns : 0;
    } else if (decoder->closed || missing > INT32_MAX) {
        return false;
    }
    if (missing)
        count_loss(decoder, missing, decoder->previous_now_ns, header->since_ns);
    decoder->started = true;
    decoder->unreadable = 0;
    decoder->next_sequence = header->sequence + 1;
    decoder->previous_now_ns = header->times.now_ns;
    return true;
}

/* False if the chunk is damaged, or the decoding stopped. */
static bool read_chunk(struct decoder *decoder, const uint8_t *chunk, size_t size,
                       const struct chunk_header *header)
{
    if (!chunk_is_intact(chunk, size, header))
        return false;
    uint8_t *records = buffer_reserve(&decoder->records, header->record_bytes);
    if (!proceed(decoder, records != NULL) || !chunk_unpack(chunk, header, records))
        return false;
    if (header->flags & CHUNK_STARTS_SEGMENT) {
        decoder->segment++;
        decoder->segment_whole = true;
    }
    decoder->samples.in_chunk = decoder->span_count = decoder->cpu_sample_count = 0;
    decoder->operator_count = 0;
    decoder->stack_count = 0;
    decoder->lacks_definitions = false;
    buffer_clear(&decoder->open_spans);
    struct chunk_times times = header->times;
    times.lost_at_ns = decoder->lost_at_ns;
    times.kept_from_ns = decoder->kept_from_ns;
    if (decoder->consumer.chunk)
        proceed(decoder, decoder->consumer.chunk(decoder->consumer.context, &times));
    struct cursor in = cursor_over(records, header->record_bytes);
    while (cursor_left(&in) && !decoder->stopped) {
        uint64_t kind = cursor_varint(&in);
        struct cursor record = cursor_block(&in);
        if (in.failed || !read_record(decoder, kind, &record))
            return false;
    }
    if (header->flags & CHUNK_ENDS_RESTATING && decoder->segment_whole && !decoder->stopped)
        retire_older(decoder, decoder->segment);
    decoder->losses.lost_chunks += decoder->lacks_definitions;
    decoder->closed = header->flags & CHUNK_IS_LAST;
    return !decoder->stopped;
}

bool decoder_feed(struct decoder *decoder, const uint8_t *chunk, size_t size)
{
    struct chunk_header header;
    if (decoder->stopped)
        return false;
    if (!chunk_read_header(chunk, size, &header))
        decoder->unreadable++;
    else if (!follow_sequence(decoder, &header))
        decoder->losses.lost_chunks++;
    else if (!read_chunk(decoder, chunk, size, &header))
        count_loss(decoder, 1, header.since_ns, header.times.now_ns);
    return !decoder->stopped;
}

bool decoder_give_open_spans(struct decoder *decoder)
{
    struct cursor in = cursor_over(decoder->open_spans.bytes, decoder->open_spans.size);
    while (cursor_left(&in) && !decoder->stopped) {
        struct cursor record = cursor_block(&in);
        if (!read_spans(decoder, &record, true)) {
            decoder->losses.lost_chunks++;
            break;
        }
    }
    buffer_clear(&decoder->open_spans);
    return !decoder->stopped;
}

bool decoder_finish(struct decoder *decoder, struct losses *losses)
{
    decoder_give_open_spans(decoder);
    /* Also after a stop, so that the consumer can free what its entries hold. */
    retire_older(decoder, UINT64_MAX);
    if (losses) {
        *losses = decoder->losses;
        losses->lost_chunks += decoder->unreadable;
        losses->cut_short = !decoder->closed;
    }
    return !decoder->stopped;
}

struct decoder *decoder_create(const struct consumer *consumer)
{
    struct decoder *decoder = calloc(1, sizeof *decoder);
    if (decoder)
        decoder->consumer = *consumer;
    return decoder;
}

void decoder_trim(struct decoder *decoder)
{
    buffer_empty(&decoder->records);
    sample_reader_trim(&decoder->samples);
}

void decoder_destroy(struct decoder *decoder)
{
    if (!decoder)
        return;
    struct live *live;
    MAP_FOR_EACH (live, &decoder->live_by_id) {
        free(live->bytes);
        free(live);
    }
    map_free(&decoder->live_by_id);
    buffer_free(&decoder->open_spans);
    buffer_free(&decoder->records);
    cpu_block_free(&decoder->cpu_block);
    stack_reader_destroy(decoder->stacks);
    sample_reader_free(&decoder->samples);
    free((void *)decoder->ended.items);
    free(decoder);
}
