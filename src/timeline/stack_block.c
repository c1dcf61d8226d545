#include "timeline/stack_block.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "timeline/chunk.h"
#include "timeline/column.h"
#include "timeline/fields.h"

#define FULL_TEXT_BYTES ((size_t)256 << 10)
#define TEXTS_PER_FRAME 3

enum {
    SAMPLE_TIME,
    SAMPLE_PID,
    SAMPLE_TID,
    SAMPLE_WEIGHT,
    SAMPLE_STACK,
    SAMPLE_COLUMNS
};

/* Distinct items in their stored form, numbered from 0. */
struct table {
    struct buffer bytes;
    ARRAY(size_t) ends;
    struct map numbers; /* plus 1, by hash */
};

struct stack_writer {
    struct table texts, frames, stacks;
    size_t count, entries;
    bool failed;
    int64_t columns[SAMPLE_COLUMNS][STACK_BLOCK_MAX];
};

struct stack_reader {
    const char *texts[TEXTS_PER_FRAME * STACK_BLOCK_MAX_FRAMES];
    struct stack_frame frames[STACK_BLOCK_MAX_FRAMES];
    uint16_t entries[STACK_BLOCK_MAX_ENTRIES];
    uint32_t starts[STACK_BLOCK_MAX + 1]; /* of each stack, in `entries` */
    int64_t columns[SAMPLE_COLUMNS][STACK_BLOCK_MAX];
    struct stack_frame taken[STACK_MAX_FRAMES];
};

/* Finds or adds an item. Where two share a hash, one is merely stored again. */
static size_t number_of(struct stack_writer *writer, struct table *table, const void *item,
                        size_t size)
{
    uint64_t hash = XXH3_64bits(item, size);
    size_t found = (uintptr_t)map_get(&table->numbers, hash);
    if (found--) {
        size_t start = found ? table->ends.items[found - 1] : 0;
        if (table->ends.items[found] - start == size &&
            memcmp(table->bytes.bytes + start, item, size) == 0)
            return found;
    }
    if (!buffer_reserve(&table->bytes, size) ||
        !ARRAY_PUSH(table->ends, table->bytes.size + size)) {
        table->bytes.failed = false;
        writer->failed = true;
        return 0;
    }
    buffer_add(&table->bytes, item, size);
    map_put(&table->numbers, hash, (void *)(uintptr_t)table->ends.count);
    return table->ends.count - 1;
}

static size_t text_number(struct stack_writer *writer, const char *text)
{
    char valid[STACK_TEXT_MAX + 1];
    size_t length = text_copy(valid, sizeof valid, text ? text : "");
    return number_of(writer, &writer->texts, valid, length + 1);
}

static size_t frame_number(struct stack_writer *writer, const struct stack_frame *frame)
{
    uint8_t stored[5 * VARINT_MAX_SIZE];
    uint8_t *end = varint_store(stored, frame->kind);
    end = varint_store(end, text_number(writer, frame->function));
    end = varint_store(end, text_number(writer, frame->module));
    end = varint_store(end, text_number(writer, frame->file));
    end = varint_store(end, frame->line);
    return writer->failed ? 0 : number_of(writer, &writer->frames, stored, (size_t)(end - stored));
}

struct stack_writer *stack_writer_create(void)
{
    return memory_zeroed(1, sizeof(struct stack_writer));
}

static void table_free(struct table *table)
{
    buffer_free(&table->bytes);
    free(table->ends.items);
    map_free(&table->numbers);
}

void stack_writer_destroy(struct stack_writer *writer)
{
    if (!writer)
        return;
    table_free(&writer->texts);
    table_free(&writer->frames);
    table_free(&writer->stacks);
    free(writer);
}

bool stack_writer_is_full(const struct stack_writer *writer)
{
    return writer->failed || writer->count == STACK_BLOCK_MAX ||
           writer->texts.bytes.size >= FULL_TEXT_BYTES ||
           writer->frames.ends.count + STACK_MAX_FRAMES > STACK_BLOCK_MAX_FRAMES ||
           writer->entries + STACK_MAX_FRAMES > STACK_BLOCK_MAX_ENTRIES;
}

bool stack_writer_add(struct stack_writer *writer, const struct stack_sample *sample)
{
    uint8_t stored[(STACK_MAX_FRAMES + 1) * VARINT_MAX_SIZE];
    uint8_t *end = varint_store(stored, sample->frame_count);
    /* Outermost first, so that stacks with the same callers share bytes for LZ4 to find. */
    for (size_t i = sample->frame_count; i-- && !writer->failed;)
        end = varint_store(end, frame_number(writer, &sample->frames[i]));
    if (writer->failed)
        return false;
    size_t known = writer->stacks.ends.count;
    size_t stack = number_of(writer, &writer->stacks, stored, (size_t)(end - stored));
    if (writer->failed)
        return false;
    if (stack == known)
        writer->entries += sample->frame_count;
    const int64_t values[SAMPLE_COLUMNS] = {sample->time_ns, sample->pid, sample->tid,
                                            sample->weight_ns, (int64_t)stack};
    for (size_t column = 0; column < SAMPLE_COLUMNS; column++)
        writer->columns[column][writer->count] = values[column];
    writer->count++;
    return true;
}

size_t stack_writer_extent(const struct stack_writer *writer, int64_t *first_ns, int64_t *last_ns)
{
    *first_ns = INT64_MAX;
    *last_ns = 0;
    for (size_t i = 0; i < writer->count; i++) {
        *first_ns = min_i64(*first_ns, writer->columns[SAMPLE_TIME][i]);
        *last_ns = max_i64(*last_ns, writer->columns[SAMPLE_TIME][i]);
    }
    return writer->count;
}

static void write_table(struct buffer *out, const struct table *table)
{
    buffer_add_varint(out, table->ends.count);
    buffer_add(out, table->bytes.bytes, table->bytes.size);
}

void stack_writer_write(struct buffer *out, const struct stack_writer *writer)
{
    buffer_add_varint(out, writer->count);
    write_table(out, &writer->texts);
    write_table(out, &writer->frames);
    write_table(out, &writer->stacks);
    for (size_t column = 0; column < SAMPLE_COLUMNS; column++)
        column_write(out, writer->columns[column], writer->count);
}

struct stack_reader *stack_reader_create(void)
{
    return memory_zeroed(1, sizeof(struct stack_reader));
}

void stack_reader_destroy(struct stack_reader *reader)
{
    free(reader);
}

/* Gives 0 for a number that is not below `bound`, and fails the cursor. */
static size_t read_below(struct cursor *in, size_t bound)
{
    uint64_t number = cursor_varint(in);
    return number < bound ? (size_t)number : cursor_fail(in);
}

/* Returns how many there are. */
static size_t read_frames(struct stack_reader *reader, struct cursor *in)
{
    size_t text_count = read_below(in, COUNT_OF(reader->texts) + 1);
    for (size_t i = 0; i < text_count; i++)
        reader->texts[i] = stored_text_read(in);
    size_t count = read_below(in, STACK_BLOCK_MAX_FRAMES + 1);
    for (struct stack_frame *frame = reader->frames; frame < reader->frames + count; frame++) {
        frame->kind = (uint8_t)cursor_varint(in);
        frame->function = reader->texts[read_below(in, text_count)];
        frame->module = reader->texts[read_below(in, text_count)];
        frame->file = reader->texts[read_below(in, text_count)];
        frame->line = (uint32_t)cursor_varint(in);
    }
    return count;
}

size_t stack_reader_read(struct stack_reader *reader, struct cursor *in)
{
    size_t count = read_below(in, STACK_BLOCK_MAX + 1);
    size_t frame_count = read_frames(reader, in);
    size_t stack_count = read_below(in, count + 1);
    for (size_t stack = 0; stack < stack_count; stack++) {
        size_t start = reader->starts[stack], depth = read_below(in, STACK_MAX_FRAMES + 1);
        if (!depth || start + depth > STACK_BLOCK_MAX_ENTRIES)
            return cursor_fail(in);
        for (size_t i = depth; i--;)
            reader->entries[start + i] = (uint16_t)read_below(in, frame_count);
        reader->starts[stack + 1] = (uint32_t)(start + depth);
    }
    for (size_t column = 0; column < SAMPLE_COLUMNS; column++)
        column_read(in, reader->columns[column], count);
    for (size_t i = 0; i < count; i++)
        if (!time_is_valid(reader->columns[SAMPLE_TIME][i]) ||
            (uint64_t)reader->columns[SAMPLE_WEIGHT][i] > STACK_MAX_WEIGHT_NS ||
            (uint64_t)reader->columns[SAMPLE_STACK][i] >= stack_count)
            return cursor_fail(in);
    return in->failed ? 0 : count;
}

struct stack_sample stack_reader_take(struct stack_reader *reader, size_t index)
{
    const uint32_t *start = &reader->starts[reader->columns[SAMPLE_STACK][index]];
    size_t depth = start[1] - start[0];
    for (size_t i = 0; i < depth; i++)
        reader->taken[i] = reader->frames[reader->entries[*start + i]];
    return (struct stack_sample){
        .time_ns = reader->columns[SAMPLE_TIME][index],
        .weight_ns = reader->columns[SAMPLE_WEIGHT][index],
        .pid = (int32_t)reader->columns[SAMPLE_PID][index],
        .tid = (int32_t)reader->columns[SAMPLE_TID][index],
        .frames = reader->taken,
        .frame_count = depth,
    };
}
