#include "timeline/operator_block.h"

#include <string.h>

#include "timeline/chunk.h"
#include "timeline/column.h"
#include "timeline/fields.h"

#define FULL_TEXT_BYTES ((size_t)512 << 10)
#define CELL(column) block->columns[column][index]

void operator_block_clear(struct operator_block *block)
{
    block->count = block->text_count = block->text_bytes = 0;
    block->end_ns = 0;
    block->texts[0] = "";
}

bool operator_block_is_full(const struct operator_block *block)
{
    return block->count == OPERATOR_BLOCK_MAX || block->text_bytes >= FULL_TEXT_BYTES;
}

uint32_t operator_block_add_text(struct operator_block *block, const char *text)
{
    block->texts[++block->text_count] = text;
    block->text_bytes += strlen(text) + 1;
    return (uint32_t)block->text_count;
}

void operator_block_add(struct operator_block *block, const struct operator_span *span,
                        const uint32_t texts[OPERATOR_TEXTS])
{
    size_t index = block->count++;
    CELL(OPERATOR_SESSION) = span->session;
    CELL(OPERATOR_PID) = span->pid;
    CELL(OPERATOR_TID) = span->tid;
    CELL(OPERATOR_GAP) = span->start_ns - block->end_ns;
    CELL(OPERATOR_DURATION) = span->end_ns - span->start_ns;
    CELL(OPERATOR_NESTED) = span->nested_ns;
    CELL(OPERATOR_RUN_START) = span->run_start_ns;
    CELL(OPERATOR_OPENS_RUN) = span->opens_run;
    for (size_t i = 0; i < OPERATOR_TEXTS; i++)
        CELL(OPERATOR_FIRST_TEXT + i) = texts[i];
    block->end_ns = span->end_ns;
}

void operator_block_write(struct buffer *out, const struct operator_block *block)
{
    buffer_add_varint(out, block->count);
    buffer_add_varint(out, block->text_count);
    for (size_t i = 1; i <= block->text_count; i++)
        buffer_add(out, block->texts[i], strlen(block->texts[i]) + 1);
    for (size_t column = 0; column < OPERATOR_COLUMNS; column++)
        column_write(out, block->columns[column], block->count);
}

bool operator_block_read(struct cursor *in, struct operator_block *block)
{
    operator_block_clear(block);
    uint64_t count = cursor_varint(in);
    uint64_t text_count = cursor_varint(in);
    if (count > OPERATOR_BLOCK_MAX || text_count > OPERATOR_TEXTS * count)
        return cursor_fail(in);
    block->count = (size_t)count;
    block->text_count = (size_t)text_count;
    for (size_t i = 1; i <= text_count; i++)
        block->texts[i] = stored_text_read(in);
    for (size_t column = 0; column < OPERATOR_COLUMNS; column++)
        column_read(in, block->columns[column], block->count);
    return !in->failed;
}

bool operator_block_take(struct operator_block *block, size_t index, struct operator_span *span)
{
    int64_t duration_ns = CELL(OPERATOR_DURATION), run_start_ns = CELL(OPERATOR_RUN_START);
    int64_t start_ns = wrapping_add(block->end_ns, CELL(OPERATOR_GAP));
    block->end_ns = wrapping_add(start_ns, duration_ns);
    if (!time_is_valid(start_ns | duration_ns | block->end_ns) ||
        (uint64_t)CELL(OPERATOR_NESTED) > (uint64_t)duration_ns ||
        (run_start_ns != UNKNOWN && !time_is_valid(run_start_ns)))
        return false;
    const char *texts[OPERATOR_TEXTS];
    for (size_t i = 0; i < OPERATOR_TEXTS; i++) {
        if ((uint64_t)CELL(OPERATOR_FIRST_TEXT + i) > block->text_count)
            return false;
        texts[i] = block->texts[CELL(OPERATOR_FIRST_TEXT + i)];
    }
    *span = (struct operator_span){
        .session = (uint32_t)CELL(OPERATOR_SESSION),
        .pid = (int32_t)CELL(OPERATOR_PID),
        .tid = (int32_t)CELL(OPERATOR_TID),
        .opens_run = CELL(OPERATOR_OPENS_RUN) != 0,
        .start_ns = start_ns,
        .end_ns = block->end_ns,
        .nested_ns = CELL(OPERATOR_NESTED),
        .run_start_ns = run_start_ns,
        .node = texts[OPERATOR_NODE],
        .type = texts[OPERATOR_TYPE],
        .provider = texts[OPERATOR_PROVIDER],
    };
    return true;
}
