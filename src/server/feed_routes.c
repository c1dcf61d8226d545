#include "server/feed_routes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/summary.h"
#include "export/records.h"
#include "export/report_causes.h"
#include "export/report_json.h"
#include "server/feed_stream.h"
#include "timeline/file.h"

#define BATCH_BYTES ((size_t)256 << 10)
#define LATEST_S 1e9
#define ID_HEADER "X-Inferspy-Recording"

static void reply_no_memory(struct http_request *request)
{
    http_reply_error(request, 500, NULL, "out of memory");
}

void feed_reply_status(struct feed *feed, struct http_request *request)
{
    struct feed_status status;
    feed_status(feed, &status);
    struct json *json = http_reply_json(request, 200);
    if (json)
        feed_status_write(json, &status);
}

static void get_status(struct http_request *request, void *feed)
{
    feed_reply_status(feed, request);
}

/* Each reader that returns false has answered with the error. */

static bool read_seconds(struct http_request *request, const char *name, int64_t *ns)
{
    const char *text = http_query(request, name);
    *ns = 0;
    if (!text)
        return true;
    char *end;
    double seconds = strtod(text, &end);
    if (end == text || *end || text[strspn(text, "0123456789.eE+-")] || seconds < 0 ||
        seconds > LATEST_S) {
        http_reply_error(request, 400, NULL, "`%s` takes seconds from 0 to %.0f, not \"%.40s\"",
                         name, LATEST_S, text);
        return false;
    }
    *ns = llround(seconds * NS_PER_S);
    return true;
}

static bool read_range(struct http_request *request, int64_t *from_ns, int64_t *to_ns)
{
    if (!read_seconds(request, "from", from_ns) || !read_seconds(request, "to", to_ns))
        return false;
    if (!http_query(request, "to") || *to_ns > *from_ns)
        return true;
    http_reply_error(request, 400, NULL, "`to` must be later than `from`");
    return false;
}

static bool read_recording(struct http_request *request, struct feed *feed, bool may_be_empty,
                           struct ring_excerpt *excerpt)
{
    char id[FEED_ID_BYTES];
    if (!feed_take_all(feed, id, excerpt)) {
        reply_no_memory(request);
    } else if (!*id) {
        http_reply_error(request, 404, "start one from the page, or with POST /api/v1/start",
                         "there is no recording");
    } else if (!excerpt->chunks.count && !may_be_empty) {
        http_reply_error(request, 404, "ask again in a second", "nothing has been recorded yet");
    } else {
        http_add_header(request, ID_HEADER, id);
        return true;
    }
    ring_excerpt_free(excerpt);
    return false;
}

/* A long answer, made a piece at a time from the recording as it was when it was asked for. */
struct download {
    struct ring_excerpt excerpt;
    size_t next;
    struct buffer pending;
    /* For records. */
    struct exporter *exporter;
    struct decoder *decoder;
    bool is_finished;
};

static void close_download(void *context)
{
    struct download *download = context;
    decoder_destroy(download->decoder);
    exporter_destroy(download->exporter);
    ring_excerpt_free(&download->excerpt);
    buffer_free(&download->pending);
    free(download);
}

static struct download *open_download(struct http_request *request, struct feed *feed,
                                      bool may_be_empty)
{
    struct download *download = calloc(1, sizeof *download);
    if (!download)
        reply_no_memory(request);
    else if (read_recording(request, feed, may_be_empty, &download->excerpt))
        return download;
    free(download);
    return NULL;
}

static enum http_flow next_bytes(void *context, struct buffer *out)
{
    struct download *download = context;
    const struct ring_excerpt *excerpt = &download->excerpt;
    if (!download->next)
        recording_file_add_header(out);
    while (download->next < excerpt->chunks.count && out->size < BATCH_BYTES) {
        const struct ring_chunk *chunk = excerpt->chunks.items[download->next++];
        buffer_add(out, chunk->bytes, chunk->size);
    }
    if (out->failed)
        return HTTP_BROKEN;
    return download->next < excerpt->chunks.count ? HTTP_MORE : HTTP_DONE;
}

static void get_recording(struct http_request *request, void *feed)
{
    struct download *download = open_download(request, feed, true);
    if (!download)
        return;
    http_add_header(request, "Content-Disposition", "attachment; filename=\"recording.ispy\"");
    http_reply_stream(request, HTTP_BYTES,
                      &(struct http_stream){next_bytes, close_download, download});
}

/* Decodes until there is a batch of lines, or no more. False when out of memory. */
static bool make_lines(struct download *download)
{
    const struct ring_excerpt *excerpt = &download->excerpt;
    bool fine = true;
    while (fine && !download->is_finished && download->pending.size < BATCH_BYTES) {
        download->is_finished = download->next == excerpt->chunks.count;
        if (download->is_finished) {
            fine = decoder_finish(download->decoder, NULL);
        } else {
            const struct ring_chunk *chunk = excerpt->chunks.items[download->next++];
            fine = decoder_feed(download->decoder, chunk->bytes, chunk->size);
        }
    }
    return fine;
}

static enum http_flow next_lines(void *context, struct buffer *out)
{
    struct download *download = context;
    if (!make_lines(download))
        return HTTP_BROKEN;
    buffer_add(out, download->pending.bytes, download->pending.size);
    buffer_clear(&download->pending);
    if (out->failed)
        return HTTP_BROKEN;
    return download->is_finished ? HTTP_DONE : HTTP_MORE;
}

/* The command line's messages name its options. */
static void reply_outside(struct http_request *request, const struct error *error)
{
    http_reply_error(request, 400, NULL, "%s", error->text + strspn(error->text, "-"));
}

static void get_records(struct http_request *request, void *feed)
{
    int64_t from_ns, to_ns;
    struct download *download;
    if (!read_range(request, &from_ns, &to_ns) || !(download = open_download(request, feed, false)))
        return;
    download->exporter = exporter_create(&download->pending, from_ns, to_ns);
    if (download->exporter) {
        struct consumer consumer = exporter_consumer(download->exporter);
        download->decoder = decoder_create(&consumer);
    }
    struct error error;
    if (!download->decoder || !make_lines(download)) {
        reply_no_memory(request);
    } else if (!exporter_has_reached_range(download->exporter, &error)) {
        reply_outside(request, &error);
    } else {
        http_reply_stream(request, HTTP_JSON_LINES,
                          &(struct http_stream){next_lines, close_download, download});
        return;
    }
    close_download(download);
}

static void reply_report(struct http_request *request, const struct ring_excerpt *excerpt,
                         struct analysis *analysis)
{
    struct consumer consumer = analysis_consumer(analysis);
    struct losses losses;
    if (!ring_excerpt_read(excerpt, 0, INT64_MAX, &consumer, &losses)) {
        reply_no_memory(request);
        return;
    }
    struct error error;
    struct buffer body = {0};
    const struct summary *summary = analysis_finish(analysis, &losses, &error);
    if (!summary)
        reply_outside(request, &error);
    else if (!report_json_add(&body, summary))
        reply_no_memory(request);
    else
        http_reply_buffer(request, 200, HTTP_JSON, &body);
    buffer_free(&body);
}

static void get_report(struct http_request *request, void *feed)
{
    const char *by = http_query(request, "by");
    struct analysis_options options = {.by_session = by && strcmp(by, "session") == 0};
    if (by && !options.by_session && strcmp(by, "model") != 0) {
        http_reply_error(request, 400, NULL, "`by` takes model or session, not \"%.40s\"", by);
        return;
    }
    struct ring_excerpt excerpt = {0};
    if (!read_range(request, &options.from_ns, &options.to_ns) ||
        !read_recording(request, feed, false, &excerpt))
        return;
    struct analysis *analysis = analysis_create(&options);
    if (analysis)
        reply_report(request, &excerpt, analysis);
    else
        reply_no_memory(request);
    analysis_destroy(analysis);
    ring_excerpt_free(&excerpt);
}

static void reply_explanation(struct http_request *request, const struct summary *summary)
{
    const struct models *models = &summary->models;
    for (size_t i = 0; i < models->kept.count; i++) {
        const struct model *model = models->kept.items[i];
        if (!model->causes.asked)
            continue;
        struct json *json = http_reply_json(request, 200);
        if (json)
            causes_json_write_run(json, model, model->causes.asked);
        return;
    }
    http_reply_error(
        request, 404, NULL,
        "the recording holds no inference of that session that ran then and succeeded");
}

static bool read_run(struct http_request *request, struct analysis_options *options)
{
    const char *text = http_query(request, "session");
    if (!text || !http_query(request, "at")) {
        http_reply_error(request, 400, "GET /api/v1/records gives each inference's",
                         "`session` and `at` must both be given");
        return false;
    }
    options->explained_session = strtoll(text, NULL, 10);
    if (!text[strspn(text, "0123456789")] && options->explained_session > 0 &&
        options->explained_session <= UINT32_MAX)
        return read_seconds(request, "at", &options->explained_at_ns);
    http_reply_error(request, 400, NULL, "`session` takes a session's id, not \"%.40s\"", text);
    return false;
}

static void get_explanation(struct http_request *request, void *feed)
{
    struct analysis_options options = {0};
    struct ring_excerpt excerpt = {0};
    if (!read_run(request, &options) || !read_recording(request, feed, false, &excerpt))
        return;
    struct analysis *analysis = analysis_create(&options);
    const struct summary *summary = NULL;
    if (analysis) {
        struct consumer consumer = analysis_consumer(analysis);
        struct losses losses;
        struct error error;
        if (ring_excerpt_read(&excerpt, 0, INT64_MAX, &consumer, &losses))
            summary = analysis_finish(analysis, &losses, &error);
    }
    if (summary)
        reply_explanation(request, summary);
    else
        reply_no_memory(request);
    analysis_destroy(analysis);
    ring_excerpt_free(&excerpt);
}

static bool read_sequence(struct http_request *request, int64_t *sequence)
{
    const char *text = http_query(request, "after");
    *sequence = text ? strtoll(text, NULL, 10) : UNKNOWN;
    if (!text || (*text && !text[strspn(text, "0123456789")] && *sequence <= UINT32_MAX))
        return true;
    http_reply_error(request, 400, NULL, "`after` takes a chunk's sequence number, not \"%.40s\"",
                     text);
    return false;
}

static void get_stream(struct http_request *request, void *feed)
{
    const char *format = http_query(request, "format");
    struct feed_stream_options options = {.sends_chunks = format && strcmp(format, "chunks") == 0,
                                          .recording = http_query(request, "recording")};
    if (format && !options.sends_chunks && strcmp(format, "records") != 0) {
        http_reply_error(request, 400, NULL, "`format` takes records or chunks, not \"%.40s\"",
                         format);
        return;
    }
    if (!read_sequence(request, &options.after))
        return;
    struct http_stream stream;
    if (!options.sends_chunks && (options.recording || options.after != UNKNOWN))
        http_reply_error(request, 400, "GET /api/v1/records gives earlier records",
                         "`recording` and `after` go with format=chunks");
    else if (!feed_stream_open(feed, &options, &stream))
        reply_no_memory(request);
    else
        http_reply_stream(request, HTTP_EVENTS, &stream);
}

bool feed_routes_add(struct http_server *server, struct feed *feed)
{
    const struct http_route routes[] = {
        {"GET", "/api/v1/status", get_status, feed, false},
        {"GET", "/api/v1/recording", get_recording, feed, false},
        {"GET", "/api/v1/stream", get_stream, feed, false},
        {"GET", "/api/v1/report", get_report, feed, false},
        {"GET", "/api/v1/explain", get_explanation, feed, false},
        {"GET", "/api/v1/records", get_records, feed, false},
    };
    return http_add_routes(server, routes, COUNT_OF(routes));
}
