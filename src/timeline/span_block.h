/* A few spans, stored by column with a table of their texts. */
#pragma once

#include "base/buffer.h"
#include "timeline/records.h"

#define SPAN_BLOCK_MAX 1024

enum span_column {
    COLUMN_KIND,
    COLUMN_OUTCOME,
    COLUMN_ATTRIBUTION,
    COLUMN_CALL,
    COLUMN_SESSION,
    COLUMN_TID,
    COLUMN_GAP,
    COLUMN_DURATION,
    COLUMN_THREAD_CPU_MULTIPLE,
    COLUMN_THREAD_CPU_REST,
    COLUMN_POOL_CPU_MULTIPLE,
    COLUMN_POOL_CPU_REST,
    COLUMN_THREAD_WAIT,
    COLUMN_POOL_WAIT,
    COLUMN_INPUTS,
    COLUMN_ERROR,
    COLUMN_OTHER_POOLS, /* earlier writers stop before it */
    SPAN_COLUMNS,
};

/* It is large, so it belongs on the heap. */
struct span_block {
    size_t count, text_count, text_bytes;
    int64_t end_ns;                            /* of the span that was added or taken last */
    const char *texts[2 * SPAN_BLOCK_MAX + 1]; /* by number; 0 stands for no text */
    /* The padding keeps one span's cells out of a single cache set. */
    int64_t columns[SPAN_COLUMNS][SPAN_BLOCK_MAX + 8];
};

/* Moves the CPU and waiting times of a span of 1 ms or more by up to half a microsecond. The digits
 * that go are noise, and would be a quarter of its stored size. */
void span_round_costs(struct span *span);

void span_block_clear(struct span_block *block);
bool span_block_is_full(const struct span_block *block);
/* Returns the number of `text`, which is valid UTF-8 and must last until the block is written. */
uint32_t span_block_add_text(struct span_block *block, const char *text);
/* The span's texts are given by their numbers. */
void span_block_add(struct span_block *block, const struct span *span, uint32_t inputs,
                    uint32_t error);
void span_block_write(struct buffer *out, const struct span_block *block);

bool span_block_read(struct cursor *in, struct span_block *block);
/* Takes a span that was read: call it for each index in turn. False if the span is malformed. */
bool span_block_take(struct span_block *block, size_t index, struct span *span);
