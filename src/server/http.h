/* An HTTP server with a thread for each connection, so a handler may block. A request reaches its
 * handler only after the guard (server/guard.h) has passed it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define HTTP_MAX_CONNECTIONS 128
#define HTTP_MAX_BODY_BYTES ((size_t)1 << 20)
#define HTTP_MAX_BODY_DEPTH 16

#define HTTP_JSON "application/json"
#define HTTP_JSON_LINES "application/x-ndjson"
#define HTTP_EVENTS "text/event-stream"
#define HTTP_BYTES "application/octet-stream"

struct http_server;
struct http_request;
struct guard;
struct json;
struct yajl_val_s;

struct http_route {
    const char *method, *path; /* matched exactly; they must outlast the server */
    /* Calls one http_reply_* function. Without that, the answer is a 500. */
    void (*handler)(struct http_request *request, void *context);
    void *context;
    bool is_public; /* needs no token, so it must give nothing of the user's away */
};

/* `guard` must outlast the server. NULL when out of memory. */
struct http_server *http_create(const struct guard *guard);
/* Copies the routes. Call it before http_start(). False when out of memory. */
bool http_add_routes(struct http_server *server, const struct http_route *routes, size_t count);
/* Takes the listening socket over. Its threads take no signals. */
bool http_start(struct http_server *server, intptr_t listener, struct error *error);
/* Gives answers that are under way a moment to end, cuts the rest, and waits for every handler
 * and stream to return. Takes NULL. */
void http_destroy(struct http_server *server);

/* What these give lasts until the answer has ended, as the request itself does. NULL if absent. */
const char *http_query(struct http_request *request, const char *name);
const char *http_header(struct http_request *request, const char *name);
/* The body as a yajl_val object (<yajl/yajl_tree.h>); no body is an empty object. For anything
 * else it answers with the error and returns NULL. */
struct yajl_val_s *http_json_body(struct http_request *request);

/* In digits; "" if it is not known. */
void http_client_address(struct http_request *request, char *out, size_t capacity);

/* True once the client has hung up or the server is stopping. Long waits should poll it. */
bool http_is_abandoned(struct http_request *request);

/* Adds a header to the answer. Call it before http_reply_*. Control characters become spaces. */
void http_add_header(struct http_request *request, const char *name, const char *value);

/* {"error": ..., "fix": ...}. `fix` may be NULL. */
void http_reply_error(struct http_request *request, int status, const char *fix, const char *format,
                      ...) PRINTF_LIKE(4, 5);
/* Answers with what the caller then writes as one document. The request owns the writer.
 * NULL when out of memory. */
struct json *http_reply_json(struct http_request *request, int status);
/* Takes the buffer's memory over, and leaves it empty. One that has failed gives a 500. */
void http_reply_buffer(struct http_request *request, int status, const char *type,
                       struct buffer *body);
/* For bytes that outlast the server. */
void http_reply_static(struct http_request *request, const char *type, const void *bytes,
                       size_t size);

enum http_flow {
    HTTP_MORE,
    HTTP_DONE,   /* the answer ends after what this call added */
    HTTP_BROKEN, /* the connection is cut, so that the client can tell */
};

/* An answer that is pulled on the connection's thread, only as fast as the client reads it. */
struct http_stream {
    /* Adds the next bytes to `out`, which is empty. It may block. After HTTP_MORE with no bytes
     * it is called again, unless http_is_abandoned(); so it should return every so often. */
    enum http_flow (*next)(void *context, struct buffer *out);
    /* Called exactly once however the answer ends, even if it never began. May be NULL. */
    void (*close)(void *context);
    void *context;
};

/* The status is 200. */
void http_reply_stream(struct http_request *request, const char *type,
                       const struct http_stream *stream);
