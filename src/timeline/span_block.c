#include "timeline/span_block.h"

#include <string.h>

#include "timeline/chunk.h"
#include "timeline/column.h"
#include "timeline/fields.h"

#define FULL_TEXT_BYTES ((size_t)512 << 10)
#define SHORTEST_ROUNDED_NS NS_PER_MS

void span_block_clear(struct span_block *block)
{
    block->count = block->text_count = block->text_bytes = 0;
    block->end_ns = 0;
    block->texts[0] = "";
}

bool span_block_is_full(const struct span_block *block)
{
    return block->count == SPAN_BLOCK_MAX || block->text_bytes >= FULL_TEXT_BYTES;
}

uint32_t span_block_add_text(struct span_block *block, const char *text)
{
    block->texts[++block->text_count] = text;
    block->text_bytes += strlen(text) + 1;
    return (uint32_t)block->text_count;
}

/* Busy threads use about a whole multiple of a span's duration, so that little is left to store. */
static void split_cpu(int64_t cpu_ns, int64_t duration_ns, int64_t *multiple, int64_t *rest)
{
    bool splits = cpu_ns > 0 && time_is_valid(cpu_ns) && duration_ns > 0;
    *multiple = splits ? (cpu_ns + duration_ns / 2) / duration_ns : 0;
    *rest = cpu_ns - *multiple * duration_ns;
}

static int64_t round_to_us(int64_t time_ns)
{
    return (time_ns + (time_ns < 0 ? -NS_PER_US : NS_PER_US) / 2) / NS_PER_US * NS_PER_US;
}

static void round_wait(int64_t *wait_ns)
{
    if (time_is_valid(*wait_ns))
        *wait_ns = round_to_us(*wait_ns);
}

/* What is rounded is the part that is stored. */
static void round_cpu(int64_t *cpu_ns, int64_t duration_ns)
{
    if (!time_is_valid(*cpu_ns))
        return;
    int64_t multiple, rest_ns;
    split_cpu(*cpu_ns, duration_ns, &multiple, &rest_ns);
    *cpu_ns += round_to_us(rest_ns) - rest_ns;
}

void span_round_costs(struct span *span)
{
    int64_t duration_ns = span->end_ns - span->start_ns;
    if (duration_ns < SHORTEST_ROUNDED_NS)
        return;
    round_cpu(&span->thread_cpu_ns, duration_ns);
    round_cpu(&span->pool_cpu_ns, duration_ns);
    round_wait(&span->thread_wait_ns);
    round_wait(&span->pool_wait_ns);
    round_wait(&span->other_pools_ns);
}

#define CELL(column) block->columns[column][index]

void span_block_add(struct span_block *block, const struct span *span, uint32_t inputs,
                    uint32_t error)
{
    size_t index = block->count++;
    int64_t duration_ns = span->end_ns - span->start_ns;
    CELL(COLUMN_KIND) = span->kind;
    CELL(COLUMN_OUTCOME) = span->outcome;
    CELL(COLUMN_ATTRIBUTION) = span->attribution;
    CELL(COLUMN_CALL) = span->call;
    CELL(COLUMN_SESSION) = span->session;
    CELL(COLUMN_TID) = span->tid;
    CELL(COLUMN_GAP) = span->start_ns - block->end_ns;
    CELL(COLUMN_DURATION) = duration_ns;
    split_cpu(span->thread_cpu_ns, duration_ns, &CELL(COLUMN_THREAD_CPU_MULTIPLE),
              &CELL(COLUMN_THREAD_CPU_REST));
    split_cpu(span->pool_cpu_ns, duration_ns, &CELL(COLUMN_POOL_CPU_MULTIPLE),
              &CELL(COLUMN_POOL_CPU_REST));
    CELL(COLUMN_THREAD_WAIT) = span->thread_wait_ns;
    CELL(COLUMN_POOL_WAIT) = span->pool_wait_ns;
    CELL(COLUMN_INPUTS) = inputs;
    CELL(COLUMN_ERROR) = error;
    CELL(COLUMN_OTHER_POOLS) = span->other_pools_ns;
    block->end_ns = span->end_ns;
}

void span_block_write(struct buffer *out, const struct span_block *block)
{
    buffer_add_varint(out, block->count);
    buffer_add_varint(out, block->text_count);
    for (size_t i = 1; i <= block->text_count; i++)
        buffer_add(out, block->texts[i], strlen(block->texts[i]) + 1);
    for (size_t column = 0; column < SPAN_COLUMNS; column++)
        column_write(out, block->columns[column], block->count);
}

bool span_block_read(struct cursor *in, struct span_block *block)
{
    span_block_clear(block);
    uint64_t count = cursor_varint(in);
    uint64_t text_count = cursor_varint(in);
    if (count > SPAN_BLOCK_MAX || text_count > 2 * count)
        return cursor_fail(in);
    block->count = (size_t)count;
    block->text_count = (size_t)text_count;
    for (size_t i = 1; i <= text_count; i++)
        block->texts[i] = stored_text_read(in);
    for (size_t column = 0; column < SPAN_COLUMNS; column++) {
        if (column < COLUMN_OTHER_POOLS || cursor_left(in))
            column_read(in, block->columns[column], block->count);
        else
            for (size_t index = 0; index < block->count; index++)
                CELL(column) = UNKNOWN;
    }
    return !in->failed;
}

bool span_block_take(struct span_block *block, size_t index, struct span *span)
{
    int64_t duration_ns = CELL(COLUMN_DURATION);
    int64_t start_ns = wrapping_add(block->end_ns, CELL(COLUMN_GAP));
    block->end_ns = wrapping_add(start_ns, duration_ns);
    if (!time_is_valid(start_ns | duration_ns | block->end_ns) ||
        (uint64_t)CELL(COLUMN_INPUTS) > block->text_count ||
        (uint64_t)CELL(COLUMN_ERROR) > block->text_count)
        return false;
    *span = (struct span){
        .kind = (uint8_t)CELL(COLUMN_KIND),
        .outcome = (uint8_t)CELL(COLUMN_OUTCOME),
        .attribution = (uint8_t)CELL(COLUMN_ATTRIBUTION),
        .call = (uint8_t)CELL(COLUMN_CALL),
        .session = (uint32_t)CELL(COLUMN_SESSION),
        .tid = (int32_t)CELL(COLUMN_TID),
        .start_ns = start_ns,
        .end_ns = block->end_ns,
        .thread_cpu_ns =
            wrapping_add(wrapping_multiply(CELL(COLUMN_THREAD_CPU_MULTIPLE), duration_ns),
                         CELL(COLUMN_THREAD_CPU_REST)),
        .pool_cpu_ns = wrapping_add(wrapping_multiply(CELL(COLUMN_POOL_CPU_MULTIPLE), duration_ns),
                                    CELL(COLUMN_POOL_CPU_REST)),
        .thread_wait_ns = CELL(COLUMN_THREAD_WAIT),
        .pool_wait_ns = CELL(COLUMN_POOL_WAIT),
        .inputs = block->texts[CELL(COLUMN_INPUTS)],
        .error = block->texts[CELL(COLUMN_ERROR)],
        .other_pools_ns = CELL(COLUMN_OTHER_POOLS),
    };
    return true;
}
