#include "formats/sse_reader.h"

#include <string.h>

static bool skip(struct cursor *line, const char *prefix)
{
    size_t size = strlen(prefix);
    bool is_there = cursor_left(line) >= size && memcmp(line->at, prefix, size) == 0;
    line->at += is_there ? size : 0;
    return is_there;
}

/* Comments, and fields other than the data, are passed over. */
static void take_line(struct sse_reader *reader)
{
    struct cursor line = cursor_over(reader->line.bytes, reader->line.size);
    if (!reader->is_past_first_line)
        skip(&line, "\xEF\xBB\xBF");
    reader->is_past_first_line = true;
    if (!cursor_left(&line)) {
        reader->is_whole = reader->has_data;
    } else if (skip(&line, "data") && (skip(&line, ":") || !cursor_left(&line))) {
        skip(&line, " ");
        if (reader->has_data)
            buffer_add(&reader->data, "\n", 1);
        buffer_add(&reader->data, line.at, cursor_left(&line));
        reader->has_data = true;
    }
    buffer_clear(&reader->line);
}

enum sse_step sse_reader_next(struct sse_reader *reader, struct cursor *in)
{
    if (reader->is_whole) {
        buffer_clear(&reader->data);
        reader->is_whole = reader->has_data = false;
    }
    while (cursor_left(in) && !reader->is_whole) {
        uint8_t byte = *in->at++;
        if (byte != '\r' && byte != '\n')
            buffer_add(&reader->line, &byte, 1);
        else if (byte == '\r' || !reader->follows_return)
            take_line(reader);
        reader->follows_return = byte == '\r';
        if (reader->line.size + reader->data.size > SSE_READER_MAX_BYTES || reader->line.failed ||
            reader->data.failed)
            return SSE_TOO_LONG;
    }
    return reader->is_whole ? SSE_EVENT : SSE_NEEDS_MORE;
}

void sse_reader_free(struct sse_reader *reader)
{
    buffer_free(&reader->line);
    buffer_free(&reader->data);
}
