#include "server/feed_stream.h"

#include <stdlib.h>
#include <string.h>

#include "base/base64.h"
#include "base/json.h"
#include "export/records.h"
#include "os/clock.h"

/* The comment keeps proxies from closing a quiet stream, and shows a client that has gone. */
#define COMMENT_PERIOD_NS (2 * NS_PER_S)
#define BATCH_BYTES ((size_t)64 << 10)

struct feed_stream {
    struct feed *feed;
    struct os_event *wake;
    bool sends_chunks, has_begun;
    uint64_t told_revision;
    struct feed_place place;
    bool is_lost, told_reset; /* a client of chunks that must fetch the recording again */

    /* For records. Those before `live_from` are read only for their definitions. */
    struct exporter *exporter;
    struct decoder *decoder;
    uint64_t live_from;
    struct buffer lines;
};

static void put_optional(struct json *json, const char *key, const char *text)
{
    json_text(json, key, *text ? text : NULL);
}

void feed_status_write(struct json *json, const struct feed_status *status)
{
    static const char *const modes[] = {"serve", "run", "view"};
    static const char *const states[] = {"idle", "waiting", "recording", "stopped"};
    json_begin_object(json, NULL);
    json_text(json, "version", INFERSPY_VERSION);
    json_text(json, "mode", modes[status->mode]);
    json_text(json, "state", states[status->state]);
    put_optional(json, "recording", status->recording);
    put_optional(json, "title", status->title);
    put_optional(json, "message", status->message);
    put_optional(json, "fix", status->fix);
    json_bool(json, "can_control", status->can_control);
    json_bool(json, "can_sample_stacks",
              status->state == FEED_RECORDING && status->mode != FEED_VIEW);
    json_begin_object(json, "stacks");
    json_text(json, "state", status->stacks_until_ns ? "sampling" : "off");
    if (status->stacks_until_ns && status->stacks_until_ns != OS_FOREVER)
        json_integer(json, "until_ns", status->stacks_until_ns);
    else
        json_null(json, "until_ns");
    json_end_object(json);
    if (*status->playground) {
        json_begin_object(json, "playground");
        json_text(json, "endpoint", status->playground);
        json_end_object(json);
    } else {
        json_null(json, "playground");
    }
    json_end_object(json);
}

static void tell_status(struct feed_stream *stream, const struct feed_status *status,
                        struct buffer *out)
{
    stream->told_revision = status->revision;
    buffer_add_text(out, "event: status\ndata: ");
    struct json *json = json_create_in(out, false);
    out->failed |= !json;
    if (json) {
        feed_status_write(json, status);
        json_end_line(json);
    }
    json_destroy(json);
    buffer_add_text(out, "\n");
}

static void tell_reset(struct buffer *out)
{
    buffer_add_text(out, "event: reset\ndata: {}\n\n");
}

static void tell_chunk(const struct ring_chunk *chunk, struct buffer *out)
{
    buffer_add_text(out, "event: chunk\ndata: ");
    base64_add(out, chunk->bytes, chunk->size);
    buffer_add_text(out, "\n\n");
}

static void tell_records(struct feed_stream *stream, const struct ring_chunk *chunk,
                         struct buffer *out)
{
    struct buffer *lines = &stream->lines;
    exporter_hold(stream->exporter, stream->place.position <= stream->live_from);
    out->failed |= !decoder_feed(stream->decoder, chunk->bytes, chunk->size);
    for (size_t at = 0; at < lines->size && !out->failed;) {
        const uint8_t *line = lines->bytes + at, *end = memchr(line, '\n', lines->size - at);
        size_t size = (size_t)(end - line) + 1;
        buffer_add_text(out, "event: record\ndata: ");
        buffer_add(out, line, size);
        buffer_add_text(out, "\n");
        at += size;
    }
    /* A client may stay for months, and is not to keep the room that its largest chunk took. */
    buffer_empty(lines);
    decoder_trim(stream->decoder);
}

static void stop_decoding(struct feed_stream *stream)
{
    decoder_destroy(stream->decoder);
    exporter_destroy(stream->exporter);
    stream->decoder = NULL;
    stream->exporter = NULL;
}

static bool start_decoding(struct feed_stream *stream, const struct feed_extent *extent,
                           bool from_start)
{
    stop_decoding(stream);
    stream->place = extent->start;
    stream->live_from = from_start ? 0 : extent->end;
    if (!from_start)
        stream->place.position = extent->newest_segment;
    stream->exporter = exporter_create(&stream->lines, 0, 0);
    if (stream->exporter) {
        struct consumer consumer = exporter_consumer(stream->exporter);
        stream->decoder = decoder_create(&consumer);
    }
    return stream->decoder != NULL;
}

/* A script is carried on to the next recording, or to the present if it fell behind. */
static void recover(struct feed_stream *stream, struct buffer *out)
{
    struct feed_extent extent;
    struct feed_status status;
    feed_extent(stream->feed, &extent);
    feed_status(stream->feed, &status);
    if (status.revision != stream->told_revision)
        tell_status(stream, &status, out);
    if (stream->sends_chunks) {
        stream->is_lost = true;
        return;
    }
    bool is_new = strcmp(extent.start.recording, stream->place.recording) != 0;
    if (!is_new || extent.start.position)
        tell_reset(out);
    out->failed |= !start_decoding(stream, &extent, is_new && !extent.start.position);
}

/* True if the client has now been told of all that there is. */
static bool catch_up(struct feed_stream *stream, struct buffer *out)
{
    bool has_more = true;
    while (has_more && !stream->is_lost && !out->failed && out->size < BATCH_BYTES) {
        struct ring_excerpt excerpt = {0};
        if (!feed_take(stream->feed, &stream->place, 1, &excerpt))
            recover(stream, out);
        else if (!excerpt.chunks.count)
            has_more = false;
        else if (stream->sends_chunks)
            tell_chunk(excerpt.chunks.items[0], out);
        else
            tell_records(stream, excerpt.chunks.items[0], out);
        ring_excerpt_free(&excerpt);
    }
    if (stream->is_lost && !stream->told_reset) {
        stream->told_reset = true;
        tell_reset(out);
    }
    return !has_more || stream->is_lost;
}

static enum http_flow next_events(void *context, struct buffer *out)
{
    struct feed_stream *stream = context;
    int64_t deadline_ns = os_clock_ns() + COMMENT_PERIOD_NS;
    for (;;) {
        /* It is read before the chunks and told after them, so "stopped" follows the last. */
        struct feed_status status;
        feed_status(stream->feed, &status);
        if (!stream->has_begun)
            tell_status(stream, &status, out);
        stream->has_begun = true;
        bool is_caught_up = catch_up(stream, out);
        if (is_caught_up && status.revision > stream->told_revision)
            tell_status(stream, &status, out);
        if (out->failed)
            return HTTP_BROKEN;
        if (is_caught_up && status.is_closed)
            return HTTP_DONE;
        if (!out->size &&
            (os_clock_ns() >= deadline_ns || !os_event_wait(stream->wake, deadline_ns)))
            buffer_add_text(out, ":\n\n");
        if (out->size)
            return HTTP_MORE;
    }
}

static void close_events(void *context)
{
    struct feed_stream *stream = context;
    feed_unsubscribe(stream->feed, stream->wake);
    os_event_destroy(stream->wake);
    stop_decoding(stream);
    buffer_free(&stream->lines);
    free(stream);
}

static bool find_place(struct feed_stream *stream, const struct feed_stream_options *options)
{
    struct feed_extent extent;
    feed_extent(stream->feed, &extent);
    if (!options->sends_chunks)
        return start_decoding(stream, &extent, false);
    stream->place = extent.start;
    stream->is_lost =
        (options->recording && strcmp(options->recording, extent.start.recording) != 0) ||
        (options->after != UNKNOWN &&
         !feed_find_after(stream->feed, (uint32_t)options->after, &stream->place));
    return true;
}

bool feed_stream_open(struct feed *feed, const struct feed_stream_options *options,
                      struct http_stream *opened)
{
    struct feed_stream *stream = malloc(sizeof *stream);
    if (!stream)
        return false;
    *stream = (struct feed_stream){
        .feed = feed, .wake = os_event_create(), .sends_chunks = options->sends_chunks};
    if (!stream->wake || !feed_subscribe(feed, stream->wake) || !find_place(stream, options)) {
        close_events(stream);
        return false;
    }
    *opened = (struct http_stream){next_events, close_events, stream};
    return true;
}
