#include "timeline/cpu_block.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "timeline/chunk.h"
#include "timeline/column.h"

void cpu_block_clear(struct cpu_block *block)
{
    block->count = block->stack_count = block->frames.count = 0;
}

bool cpu_block_is_full(const struct cpu_block *block)
{
    return block->count == CPU_BLOCK_MAX ||
           block->frames.count + CPU_SAMPLE_MAX_FRAMES > CPU_BLOCK_MAX_FRAMES;
}

static size_t depth_of(const struct cpu_block *block, size_t stack)
{
    return block->stack_starts[stack + 1] - block->stack_starts[stack];
}

static void end_stack(struct cpu_block *block, size_t depth)
{
    block->frames.count += depth;
    block->stack_starts[++block->stack_count] = (uint32_t)block->frames.count;
}

bool cpu_block_add(struct cpu_block *block, const struct cpu_sample *sample)
{
    size_t size = sample->frame_count * sizeof *sample->frames;
    uint16_t *stack =
        &block->recent_stacks[XXH3_64bits(sample->frames, size) % COUNT_OF(block->recent_stacks)];
    if (*stack >= block->stack_count || depth_of(block, *stack) != sample->frame_count ||
        memcmp(block->frames.items + block->stack_starts[*stack], sample->frames, size) != 0) {
        if (!ARRAY_RESERVE(block->frames, block->frames.count + sample->frame_count))
            return false;
        memcpy(block->frames.items + block->frames.count, sample->frames, size);
        *stack = (uint16_t)block->stack_count;
        end_stack(block, sample->frame_count);
    }
    const int64_t values[CPU_COLUMNS] = {sample->time_ns, sample->pid,         sample->tid,
                                         sample->cpu,     sample->interval_ns, *stack};
    for (size_t column = 0; column < CPU_COLUMNS; column++)
        block->columns[column][block->count] = values[column];
    block->count++;
    return true;
}

void cpu_block_write(struct buffer *out, const struct cpu_block *block)
{
    buffer_add_varint(out, block->count);
    buffer_add_varint(out, block->stack_count);
    for (size_t stack = 0; stack < block->stack_count; stack++) {
        const uint64_t *frames = block->frames.items + block->stack_starts[stack];
        size_t depth = depth_of(block, stack);
        buffer_add_varint(out, depth);
        /* Outermost first, so that stacks with the same callers share bytes for LZ4 to find. */
        for (uint64_t previous = 0; depth--; previous = frames[depth])
            buffer_add_signed(out, (int64_t)(frames[depth] - previous));
    }
    for (size_t column = 0; column < CPU_COLUMNS; column++)
        column_write(out, block->columns[column], block->count);
}

bool cpu_block_read(struct cursor *in, struct cpu_block *block)
{
    cpu_block_clear(block);
    uint64_t count = cursor_varint(in), stack_count = cursor_varint(in);
    if (count > CPU_BLOCK_MAX || stack_count > count)
        return cursor_fail(in);
    while (block->stack_count < stack_count) {
        uint64_t depth = cursor_varint(in), address = 0;
        if (!depth || depth > CPU_SAMPLE_MAX_FRAMES ||
            block->frames.count + depth > CPU_BLOCK_MAX_FRAMES)
            return cursor_fail(in);
        if (!ARRAY_RESERVE(block->frames, block->frames.count + depth))
            return false;
        for (size_t i = (size_t)depth; i--;)
            block->frames.items[block->frames.count + i] = address += (uint64_t)cursor_signed(in);
        end_stack(block, (size_t)depth);
    }
    block->count = (size_t)count;
    for (size_t column = 0; column < CPU_COLUMNS; column++)
        column_read(in, block->columns[column], block->count);
    for (size_t i = 0; i < count; i++)
        if (!time_is_valid(block->columns[CPU_COLUMN_TIME][i]) ||
            (uint64_t)block->columns[CPU_COLUMN_STACK][i] >= stack_count)
            return cursor_fail(in);
    return !in->failed;
}

struct cpu_sample cpu_block_take(const struct cpu_block *block, size_t index)
{
    size_t stack = (size_t)block->columns[CPU_COLUMN_STACK][index];
    return (struct cpu_sample){
        .time_ns = block->columns[CPU_COLUMN_TIME][index],
        .interval_ns = block->columns[CPU_COLUMN_INTERVAL][index],
        .pid = (int32_t)block->columns[CPU_COLUMN_PID][index],
        .tid = (int32_t)block->columns[CPU_COLUMN_TID][index],
        .cpu = (int32_t)block->columns[CPU_COLUMN_CPU][index],
        .frames = block->frames.items + block->stack_starts[stack],
        .frame_count = depth_of(block, stack),
    };
}

void cpu_block_free(struct cpu_block *block)
{
    free(block->frames.items);
}
