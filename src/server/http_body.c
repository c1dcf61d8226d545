/* Reads a request's body as JSON. */
#include <string.h>

#include <yajl/yajl_tree.h>

#include "server/http_request.h"

/* yajl frees a tree by recursion, so the depth is checked before one is built. It would also take
 * comments, which could hide brackets from this count. */
static bool check_shape(const char *text, size_t size, struct error *error)
{
    if (strlen(text) != size)
        return error_set(error, "the body is not JSON: it holds a NUL byte");
    int depth = 0;
    for (bool in_string = false; *text; text++) {
        if (*text == '"')
            in_string = !in_string;
        else if (in_string)
            text += *text == '\\' && text[1];
        else if (*text == '/')
            return error_set(error, "the body is not JSON: it has a / outside any string");
        else if (*text == ']' || *text == '}')
            depth--;
        else if ((*text == '[' || *text == '{') && ++depth > HTTP_MAX_BODY_DEPTH)
            return error_set(error, "the body is nested more than %d deep", HTTP_MAX_BODY_DEPTH);
    }
    return true;
}

static yajl_val parse(const char *text, struct error *error)
{
    char cause[256] = "";
    yajl_val value = yajl_tree_parse(text, cause, sizeof cause);
    if (YAJL_IS_OBJECT(value))
        return value;
    if (value)
        error_set(error, "the body must be a JSON object");
    else
        error_set(error, "the body is not JSON: %.*s", (int)strcspn(cause, "\n"), cause);
    yajl_tree_free(value);
    return NULL;
}

yajl_val http_json_body(struct http_request *request)
{
    struct buffer *body = &request->body;
    if (request->parsed_body)
        return request->parsed_body;
    if (!body->size)
        buffer_add(body, "{}", 2);
    buffer_add(body, "", 1);
    if (body->failed) {
        http_reply_error(request, 500, NULL, "out of memory");
        return NULL;
    }
    struct error error;
    const char *text = (const char *)body->bytes;
    if (check_shape(text, --body->size, &error))
        request->parsed_body = parse(text, &error);
    if (!request->parsed_body)
        http_reply_error(request, 400, NULL, "%s", error.text);
    return request->parsed_body;
}
