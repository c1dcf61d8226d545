/* Builds a request's answer, and hands it to libmicrohttpd. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "server/http_request.h"

#define BLOCK_BYTES ((size_t)32 << 10)

/* Each is sent unless the handler adds its own. */
static const char *const usual_headers[][2] = {
    {"Cache-Control", "no-store"},
    {"Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "no-referrer"}, /* the page's address holds the token */
    {"X-Content-Type-Options", "nosniff"},
};

void http_add_header(struct http_request *request, const char *name, const char *value)
{
    buffer_add(&request->headers, name, strlen(name) + 1);
    for (; *value; value++)
        buffer_add(&request->headers, (uint8_t)*value < ' ' || *value == 0x7F ? " " : value, 1);
    buffer_add(&request->headers, "", 1);
}

void http_drop_reply(struct http_request *request)
{
    struct http_stream stream = request->stream;
    request->stream = (struct http_stream){0};
    if (stream.close)
        stream.close(stream.context);
    json_destroy(request->json);
    request->json = NULL;
    request->fixed = NULL;
    buffer_free(&request->output);
}

/* A later answer replaces an earlier one, so a handler may fail halfway. */
static void begin_reply(struct http_request *request, int status, const char *type)
{
    http_drop_reply(request);
    request->status = status;
    request->type = type;
}

struct json *http_reply_json(struct http_request *request, int status)
{
    begin_reply(request, status, HTTP_JSON);
    request->json = json_create_in(&request->output, false);
    request->output.failed = !request->json;
    return request->json;
}

void http_reply_error(struct http_request *request, int status, const char *fix, const char *format,
                      ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct json *json = http_reply_json(request, status);
    if (!json)
        return;
    json_begin_object(json, NULL);
    json_text(json, "error", text);
    json_text(json, "fix", fix && *fix ? fix : NULL);
    json_end_object(json);
}

void http_reply_buffer(struct http_request *request, int status, const char *type,
                       struct buffer *body)
{
    begin_reply(request, status, type);
    request->output = *body;
    *body = (struct buffer){0};
}

void http_reply_static(struct http_request *request, const char *type, const void *bytes,
                       size_t size)
{
    begin_reply(request, 200, type);
    request->fixed = bytes;
    request->fixed_size = size;
}

void http_reply_stream(struct http_request *request, const char *type,
                       const struct http_stream *stream)
{
    begin_reply(request, 200, type);
    request->stream = *stream;
    request->flow = HTTP_MORE;
}

static void refill(struct http_request *request)
{
    struct buffer *output = &request->output;
    buffer_empty(output);
    request->output_sent = 0;
    /* Time spent waiting for the stream is not the client's fault. Leaving 0 restarts the clock. */
    MHD_set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    while (request->flow == HTTP_MORE && !output->size) {
        request->flow = request->stream.next(request->stream.context, output);
        if (output->failed)
            output->size = 0;
        if (output->failed ||
            (request->flow == HTTP_MORE && !output->size && http_is_abandoned(request)))
            request->flow = HTTP_BROKEN;
    }
    MHD_set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT, HTTP_STALLED_S);
}

static ssize_t read_stream(void *context, uint64_t position, char *out, size_t capacity)
{
    (void)position;
    struct http_request *request = context;
    if (request->output_sent == request->output.size)
        refill(request);
    size_t left = request->output.size - request->output_sent;
    if (!left)
        return request->flow == HTTP_DONE ? MHD_CONTENT_READER_END_OF_STREAM
                                          : MHD_CONTENT_READER_END_WITH_ERROR;
    size_t size = left < capacity ? left : capacity;
    memcpy(out, request->output.bytes + request->output_sent, size);
    request->output_sent += size;
    return (ssize_t)size;
}

static void end_document(struct http_request *request)
{
    const struct buffer *output = &request->output;
    if (!request->json)
        return;
    json_end_line(request->json);
    /* The handler may have ended the line itself. */
    if (output->size > 1 && output->bytes[output->size - 2] == '\n')
        request->output.size--;
}

/* The request outlasts the sending, so nothing is copied. */
static struct MHD_Response *make_response(struct http_request *request)
{
    if (request->stream.next)
        return MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, read_stream,
                                                 request, NULL);
    const void *bytes = request->fixed ? request->fixed : request->output.bytes;
    size_t size = request->fixed ? request->fixed_size : request->output.size;
    return MHD_create_response_from_buffer(size, (void *)bytes, MHD_RESPMEM_PERSISTENT);
}

static bool add_headers(const struct http_request *request, struct MHD_Response *response)
{
    bool added = !request->headers.failed &&
                 MHD_add_response_header(response, "Content-Type", request->type) == MHD_YES;
    for (size_t at = 0; added && at < request->headers.size;) {
        const char *name = (const char *)request->headers.bytes + at;
        const char *value = name + strlen(name) + 1;
        added = !*value || MHD_add_response_header(response, name, value) == MHD_YES;
        at += strlen(name) + strlen(value) + 2;
    }
    for (size_t i = 0; added && i < COUNT_OF(usual_headers); i++) {
        const char *name = usual_headers[i][0];
        added = MHD_get_response_header(response, name) ||
                MHD_add_response_header(response, name, usual_headers[i][1]) == MHD_YES;
    }
    return added;
}

enum MHD_Result http_send_reply(struct http_request *request)
{
    end_document(request);
    if (!request->status || request->output.failed) {
        http_reply_error(request, 500, NULL, "out of memory");
        end_document(request);
    }
    struct MHD_Response *response = request->output.failed ? NULL : make_response(request);
    if (!response)
        return MHD_NO;
    enum MHD_Result result =
        add_headers(request, response)
            ? MHD_queue_response(request->connection, (unsigned)request->status, response)
            : MHD_NO;
    MHD_destroy_response(response);
    return result;
}
