/* What http.c, which runs the connections, shares with the files that read and answer a request. */
#pragma once

#include <microhttpd.h>

#include "server/http.h"

/* A client that takes nothing for this long is cut off. */
#define HTTP_STALLED_S 60U

struct http_request {
    struct http_server *server;
    struct MHD_Connection *connection;
    const struct http_route *route; /* NULL once it is refused */
    struct buffer body;
    uint64_t received_bytes;
    struct yajl_val_s *parsed_body;

    int status; /* 0 until it is answered */
    const char *type;
    struct buffer headers; /* names and values, each with its NUL */
    /* The answer is `fixed`, or else `output`, which `json` writes to or `stream` refills. */
    const void *fixed;
    size_t fixed_size;
    struct buffer output;
    size_t output_sent;
    struct json *json;
    struct http_stream stream;
    enum http_flow flow;
};

/* Hands the answer to the library. */
enum MHD_Result http_send_reply(struct http_request *request);
/* Closes any stream, and frees what the answer holds. */
void http_drop_reply(struct http_request *request);
