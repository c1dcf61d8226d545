#include "timeline/sample_block.h"

#include <stdlib.h>

#include "timeline/chunk.h"
#include "timeline/column.h"

/* Where a time lies in the table. A miss in the cache only stores it twice. */
static int64_t index_of_time(struct sample_writer *writer, int64_t time_ns)
{
    uint64_t hash = (uint64_t)time_ns * UINT64_C(0x9E3779B97F4A7C15);
    uint16_t *recent = &writer->recent_times[hash >> (64 - SAMPLE_RECENT_TIME_BITS)];
    if (*recent >= writer->times.count || writer->times.items[*recent] != time_ns) {
        *recent = (uint16_t)writer->times.count;
        writer->times.items[writer->times.count++] = time_ns;
    }
    return *recent;
}

/* Chains each track's samples, and replaces times with indexes. */
static void group_samples(struct sample_writer *writer, struct batch_sample *samples, size_t count,
                          sample_chain_finder *find, void *context)
{
    writer->chains.count = writer->times.count = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct sample_chain *chain = find(context, samples[i].track);
        if (!chain)
            continue;
        if (chain->count++) {
            samples[chain->last].next = i;
        } else {
            chain->track = samples[i].track;
            chain->first = i;
            writer->chains.items[writer->chains.count++] = chain;
        }
        chain->last = i;
        samples[i].time_ns = index_of_time(writer, samples[i].time_ns);
    }
}

static void write_track_table(struct sample_writer *writer, struct buffer *out)
{
    size_t count = writer->chains.count;
    int64_t *ids = writer->numbers.items, *sample_counts = ids + count;
    for (size_t i = 0; i < count; i++) {
        ids[i] = writer->chains.items[i]->track;
        sample_counts[i] = writer->chains.items[i]->count;
    }
    buffer_add_varint(out, count);
    column_write(out, ids, count);
    column_write(out, sample_counts, count);
}

static void write_track(struct sample_writer *writer, struct sample_chain *chain,
                        const struct batch_sample *samples)
{
    size_t count = chain->count;
    int64_t *indexes = writer->numbers.items, *values = indexes + count;
    for (size_t i = 0, at = chain->first; i < count; i++, at = samples[at].next) {
        indexes[i] = samples[at].time_ns;
        values[i] = samples[at].value;
    }
    column_write(&writer->indexes, indexes, count);
    column_write(&writer->values, values, count);
    chain->count = 0;
}

bool sample_writer_write(struct sample_writer *writer, struct buffer *out,
                         struct batch_sample *samples, size_t count, sample_chain_finder *find,
                         void *context)
{
    if (!ARRAY_RESERVE(writer->chains, count) || !ARRAY_RESERVE(writer->times, count) ||
        !ARRAY_RESERVE(writer->numbers, 2 * count))
        return false;
    group_samples(writer, samples, count, find, context);
    buffer_add_varint(out, writer->times.count);
    column_write(out, writer->times.items, writer->times.count);
    write_track_table(writer, out);
    buffer_clear(&writer->indexes);
    buffer_clear(&writer->values);
    for (size_t i = 0; i < writer->chains.count; i++)
        write_track(writer, writer->chains.items[i], samples);
    /* Tracks of one lane have the same indexes, which compress away when they lie together. */
    buffer_add_block(out, writer->indexes.bytes, writer->indexes.size);
    buffer_add(out, writer->values.bytes, writer->values.size);
    out->failed |= writer->indexes.failed || writer->values.failed;
    return true;
}

void sample_writer_trim(struct sample_writer *writer)
{
    ARRAY_EMPTY(writer->times);
    ARRAY_EMPTY(writer->numbers);
    ARRAY_EMPTY(writer->chains); // NOLINT(bugprone-sizeof-expression)
    buffer_empty(&writer->indexes);
    buffer_empty(&writer->values);
}

void sample_writer_free(struct sample_writer *writer)
{
    free(writer->times.items);
    free(writer->numbers.items);
    free((void *)writer->chains.items);
    buffer_free(&writer->indexes);
    buffer_free(&writer->values);
}

static bool has_room(struct sample_reader *reader, bool is_reserved)
{
    reader->lacked_memory |= !is_reserved;
    return is_reserved;
}

static bool read_times(struct sample_reader *reader, struct cursor *in)
{
    uint64_t count = cursor_varint(in);
    if (count > CHUNK_MAX_SAMPLES || !has_room(reader, ARRAY_RESERVE(reader->times, count)))
        return false;
    reader->times.count = (size_t)count;
    column_read(in, reader->times.items, reader->times.count);
    for (size_t i = 0; i < count; i++)
        if (!time_is_valid(reader->times.items[i]))
            return false;
    return !in->failed;
}

static bool read_track(struct sample_reader *reader, struct cursor *indexes_in,
                       struct cursor *values_in, size_t count)
{
    if (!has_room(reader, ARRAY_RESERVE(reader->numbers, 2 * count) &&
                              ARRAY_RESERVE(reader->samples, count)))
        return false;
    int64_t *indexes = reader->numbers.items, *values = indexes + count;
    column_read(indexes_in, indexes, count);
    column_read(values_in, values, count);
    if (indexes_in->failed || values_in->failed)
        return false;
    for (size_t i = 0; i < count; i++) {
        if ((uint64_t)indexes[i] >= reader->times.count)
            return false;
        reader->samples.items[i] = (struct sample){reader->times.items[indexes[i]], values[i]};
    }
    return true;
}

bool sample_reader_read(struct sample_reader *reader, struct cursor *in, sample_taker *take,
                        void *context)
{
    size_t before = reader->in_chunk;
    if (!read_times(reader, in))
        return false;
    uint64_t count = cursor_varint(in);
    if (count == 0 || count > CHUNK_MAX_SAMPLES)
        return count == 0 && reader->times.count == 0;
    if (!has_room(reader, ARRAY_RESERVE(reader->tracks, 2 * count)))
        return false;
    int64_t *ids = reader->tracks.items, *sample_counts = ids + count;
    column_read(in, ids, (size_t)count);
    column_read(in, sample_counts, (size_t)count);
    struct cursor indexes = cursor_block(in);
    for (size_t i = 0; i < count; i++) {
        if (sample_counts[i] <= 0 ||
            (uint64_t)sample_counts[i] > CHUNK_MAX_SAMPLES - reader->in_chunk)
            return false;
        size_t in_track = (size_t)sample_counts[i];
        reader->in_chunk += in_track;
        if (!read_track(reader, &indexes, in, in_track) ||
            !take(context, (uint64_t)ids[i], reader->samples.items, in_track))
            return false;
    }
    return reader->times.count <= reader->in_chunk - before;
}

void sample_reader_trim(struct sample_reader *reader)
{
    ARRAY_EMPTY(reader->times);
    ARRAY_EMPTY(reader->tracks);
    ARRAY_EMPTY(reader->numbers);
    ARRAY_EMPTY(reader->samples);
}

void sample_reader_free(struct sample_reader *reader)
{
    free(reader->times.items);
    free(reader->tracks.items);
    free(reader->numbers.items);
    free(reader->samples.items);
}
