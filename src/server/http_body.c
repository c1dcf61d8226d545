/* Reads a request's body as JSON. */
#include <string.h>

#include "formats/json_reader.h"
#include "server/http_request.h"

yajl_val http_json_body(struct http_request *request)
{
    struct buffer *body = &request->body;
    if (request->parsed_body)
        return request->parsed_body;
    if (!body->size)
        buffer_add(body, "{}", 2);
    struct error cause;
    yajl_val value = NULL;
    enum json_reading reading =
        body->failed ? JSON_NO_MEMORY
                     : json_read_tree(body->bytes, body->size, HTTP_MAX_BODY_DEPTH, &value, &cause);
    if (YAJL_IS_OBJECT(value))
        return request->parsed_body = value;
    if (reading == JSON_NO_MEMORY)
        http_reply_error(request, 500, NULL, "out of memory");
    else if (reading == JSON_TOO_DEEP)
        http_reply_error(request, 400, NULL, "the body is %s", cause.text);
    else if (reading == JSON_READ)
        http_reply_error(request, 400, NULL, "the body must be a JSON object");
    else if (memchr(body->bytes, '\0', body->size))
        http_reply_error(request, 400, NULL, "the body is not JSON: it holds a NUL byte");
    else
        http_reply_error(request, 400, NULL, "the body is not JSON: %s", cause.text);
    yajl_tree_free(value);
    return NULL;
}
