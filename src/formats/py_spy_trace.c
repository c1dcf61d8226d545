#include "formats/py_spy_trace.h"

#include "base/text.h"
#include <stdlib.h>
#include <string.h>

#include "formats/json_reader.h"

/* A list of events, each with its "args". */
#define EVENT_DEPTH 2
#define MAX_DEPTH 8
#define MAX_TIME_US (INT64_MAX / 4 / NS_PER_US)

struct reader {
    struct py_spy_trace *trace;
    int depth;
    char key[16], phase;
    struct py_spy_change change;
};

static bool is_at(const struct reader *reader, int depth, const char *key)
{
    return reader->depth == depth && strcmp(reader->key, key) == 0;
}

static int take_key(void *context, const unsigned char *text, size_t size)
{
    struct reader *reader = context;
    text_copy_bytes(reader->key, sizeof reader->key, (const char *)text, size);
    return true;
}

static size_t keep_text(struct buffer *kept, const unsigned char *text, size_t size)
{
    size_t offset = kept->size;
    buffer_add(kept, text, size);
    buffer_add(kept, "", 1);
    return offset;
}

static int take_string(void *context, const unsigned char *text, size_t size)
{
    struct reader *reader = context;
    if (is_at(reader, EVENT_DEPTH, "ph") && size == 1)
        reader->phase = (char)text[0];
    else if (is_at(reader, EVENT_DEPTH, "name"))
        reader->change.function = keep_text(&reader->trace->text, text, size);
    else if (is_at(reader, EVENT_DEPTH + 1, "filename"))
        reader->change.file = keep_text(&reader->trace->text, text, size);
    return !reader->trace->text.failed;
}

static int take_number(void *context, const char *text, size_t size)
{
    struct reader *reader = context;
    uint64_t value = 0;
    for (size_t i = 0; i < size && text[i] >= '0' && text[i] <= '9'; i++)
        value = value * 10 + (uint64_t)(text[i] - '0');
    if (is_at(reader, EVENT_DEPTH, "tid")) {
        reader->change.thread = value;
    } else if (is_at(reader, EVENT_DEPTH + 1, "line")) {
        reader->change.line = value <= INT32_MAX ? (uint32_t)value : 0;
    } else if (is_at(reader, EVENT_DEPTH, "ts")) {
        if (value > MAX_TIME_US)
            return false;
        reader->change.time_ns = (int64_t)value * NS_PER_US;
    }
    return true;
}

static int enter(void *context)
{
    struct reader *reader = context;
    reader->key[0] = '\0';
    if (++reader->depth == EVENT_DEPTH) {
        reader->change = (struct py_spy_change){0};
        reader->phase = '\0';
    }
    return reader->depth <= MAX_DEPTH;
}

static int leave(void *context)
{
    struct reader *reader = context;
    if (reader->depth-- != EVENT_DEPTH || (reader->phase != 'B' && reader->phase != 'E'))
        return true;
    reader->change.is_push = reader->phase == 'B';
    return ARRAY_PUSH(reader->trace->changes, reader->change);
}

bool py_spy_trace_parse(struct py_spy_trace *trace, const uint8_t *bytes, size_t size,
                        struct error *error)
{
    static const yajl_callbacks callbacks = {
        .yajl_number = take_number,
        .yajl_string = take_string,
        .yajl_map_key = take_key,
        .yajl_start_map = enter,
        .yajl_end_map = leave,
        .yajl_start_array = enter,
        .yajl_end_array = leave,
    };
    struct reader reader = {.trace = trace};
    buffer_add(&trace->text, "", 1);
    enum json_reading reading = trace->text.failed
                                    ? JSON_NO_MEMORY
                                    : json_read_events(bytes, size, &callbacks, &reader, NULL);
    if (reading == JSON_NO_MEMORY)
        return error_no_memory(error);
    return reading == JSON_READ ||
           error_set(error, "its output is cut short, or is no Chrome trace");
}

void py_spy_trace_free(struct py_spy_trace *trace)
{
    free(trace->changes.items);
    buffer_free(&trace->text);
    *trace = (struct py_spy_trace){0};
}

int32_t py_spy_thread_id(const char *outermost, int32_t main_tid)
{
    static const char prefix[] = "thread (";
    if (!text_starts_with(outermost, prefix))
        return 0;
    char *end;
    long long id = strtoll(outermost + strlen(prefix), &end, 10);
    if (*end == ')' && id > 0 && id <= INT32_MAX)
        return (int32_t)id;
    end = strchr(end, ')');
    return end && strcmp(end, "): MainThread") == 0 ? main_tid : 0;
}
