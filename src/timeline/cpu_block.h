/* The stored form of CPU samples: each distinct stack once, then the samples as columns. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "timeline/records.h"

#define CPU_BLOCK_MAX 1024
#define CPU_BLOCK_MAX_FRAMES 65536

enum cpu_column {
    CPU_COLUMN_TIME,
    CPU_COLUMN_PID,
    CPU_COLUMN_TID,
    CPU_COLUMN_CPU,
    CPU_COLUMN_INTERVAL,
    CPU_COLUMN_STACK,
    CPU_COLUMNS,
};

/* One that is all zeros is empty. */
struct cpu_block {
    size_t count, stack_count;
    int64_t columns[CPU_COLUMNS][CPU_BLOCK_MAX];
    uint32_t stack_starts[CPU_BLOCK_MAX + 1];  /* in `frames`; each ends where the next starts */
    uint16_t recent_stacks[2 * CPU_BLOCK_MAX]; /* by hash */
    ARRAY(uint64_t) frames;
};

void cpu_block_clear(struct cpu_block *block);
bool cpu_block_is_full(const struct cpu_block *block);
/* False when out of memory. */
bool cpu_block_add(struct cpu_block *block, const struct cpu_sample *sample);
void cpu_block_write(struct buffer *out, const struct cpu_block *block);

/* False if it is malformed, which fails the cursor, or when out of memory. */
bool cpu_block_read(struct cursor *in, struct cpu_block *block);
/* Its frames point into the block. */
struct cpu_sample cpu_block_take(const struct cpu_block *block, size_t index);

void cpu_block_free(struct cpu_block *block);
