/* Reads server-sent events from bytes that arrive in any pieces. */
#pragma once

#include "base/buffer.h"

#define SSE_READER_MAX_BYTES ((size_t)1 << 20)

/* One that is all zeros is at the start of a stream. */
struct sse_reader {
    struct buffer line, data;
    bool has_data, is_whole, follows_return, is_past_first_line;
};

enum sse_step {
    SSE_NEEDS_MORE,
    SSE_EVENT,    /* `data` holds its data lines, joined with newlines, until the next call */
    SSE_TOO_LONG, /* a line or an event is past the limit, or memory ran out */
};

/* Takes bytes from `in`, up to the end of the next event that has data. */
enum sse_step sse_reader_next(struct sse_reader *reader, struct cursor *in);
void sse_reader_free(struct sse_reader *reader);
