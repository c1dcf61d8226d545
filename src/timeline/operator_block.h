/* A few operators, stored by column with a table of their texts. */
#pragma once

#include "base/buffer.h"
#include "timeline/records.h"

#define OPERATOR_BLOCK_MAX 4096

enum operator_text {
    OPERATOR_NODE,
    OPERATOR_TYPE,
    OPERATOR_PROVIDER,
    OPERATOR_TEXTS
};

enum operator_column {
    OPERATOR_SESSION,
    OPERATOR_PID,
    OPERATOR_TID,
    OPERATOR_GAP,
    OPERATOR_DURATION,
    OPERATOR_NESTED,
    OPERATOR_RUN_START,
    OPERATOR_OPENS_RUN,
    OPERATOR_FIRST_TEXT,
    OPERATOR_COLUMNS = OPERATOR_FIRST_TEXT + OPERATOR_TEXTS,
};

/* It is large, so it belongs on the heap. */
struct operator_block {
    size_t count, text_count, text_bytes;
    int64_t end_ns; /* of the operator that was added or taken last */
    const char *texts[OPERATOR_TEXTS * OPERATOR_BLOCK_MAX + 1]; /* 0 stands for no text */
    /* The padding keeps one operator's cells out of a single cache set. */
    int64_t columns[OPERATOR_COLUMNS][OPERATOR_BLOCK_MAX + 8];
};

void operator_block_clear(struct operator_block *block);
bool operator_block_is_full(const struct operator_block *block);
/* Returns the number of `text`, which is valid UTF-8 and must last until the block is written. */
uint32_t operator_block_add_text(struct operator_block *block, const char *text);
/* The operator's texts are given by their numbers. */
void operator_block_add(struct operator_block *block, const struct operator_span *span,
                        const uint32_t texts[OPERATOR_TEXTS]);
void operator_block_write(struct buffer *out, const struct operator_block *block);

bool operator_block_read(struct cursor *in, struct operator_block *block);
/* Takes an operator that was read: call it for each index in turn. False if it is malformed. */
bool operator_block_take(struct operator_block *block, size_t index, struct operator_span *span);
