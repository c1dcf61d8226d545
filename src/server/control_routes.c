#include "server/control_routes.h"

#include <stdio.h>
#include <string.h>
#include <yajl/yajl_tree.h>

#include "base/json.h"
#include "server/feed_routes.h"
#include "server/stack_switch.h"

#define START_FORMS "send {\"next\": true}, or {\"target\": \"a pid, a name or a path\"}"

struct start_order {
    bool next;
    struct target_wish wish;
    char digits[24]; /* for a pid that came as a number */
};

/* The answer begins with the first process, so that a listing that fails is still an error. */
struct process_list {
    struct http_request *request;
    struct json *json;
    bool has_begun;
};

static bool begin_list(struct process_list *list)
{
    if (!list->has_begun && (list->json = http_reply_json(list->request, 200))) {
        json_begin_object(list->json, NULL);
        json_begin_array(list->json, "processes");
    }
    list->has_begun = true;
    return list->json != NULL;
}

static void add_to_list(void *context, const struct runtime_user *user)
{
    struct process_list *list = context;
    if (!begin_list(list))
        return;
    json_begin_object(list->json, NULL);
    json_integer(list->json, "pid", user->pid);
    json_text(list->json, "name", user->name);
    json_text(list->json, "label", user->label);
    json_text(list->json, "path", *user->program ? user->program : NULL);
    json_end_object(list->json);
}

static void serve_processes(struct http_request *request, void *context)
{
    (void)context;
    struct process_list list = {.request = request};
    struct error error;
    if (!targets_each_runtime_user(add_to_list, &list, &error)) {
        http_reply_error(request, 500, NULL, "%s", error.text);
    } else if (begin_list(&list)) {
        json_end_array(list.json);
        json_end_object(list.json);
    }
}

static bool read_switch(const char *key, yajl_val value, bool *on, struct error *error)
{
    *on = YAJL_IS_TRUE(value);
    return *on || YAJL_IS_FALSE(value) || error_set(error, "\"%s\" must be true or false", key);
}

static bool read_target(yajl_val value, struct start_order *order, struct error *error)
{
    if (YAJL_IS_INTEGER(value) && YAJL_GET_INTEGER(value) > 0) {
        snprintf(order->digits, sizeof order->digits, "%lld", YAJL_GET_INTEGER(value));
        order->wish.text = order->digits;
        return true;
    }
    const char *text = order->wish.text = YAJL_GET_STRING(value);
    if (!text || !*text)
        return error_set(error, "\"target\" must be a process id, a name or a path");
    return strlen(text) < OS_PATH_BYTES ||
           error_set(error, "\"target\" is longer than %d bytes", OS_PATH_BYTES - 1);
}

static bool read_field(const char *key, yajl_val value, struct start_order *order,
                       struct error *error)
{
    if (strcmp(key, "next") == 0)
        return read_switch(key, value, &order->next, error);
    if (strcmp(key, "all") == 0)
        return read_switch(key, value, &order->wish.all, error);
    if (strcmp(key, "target") == 0)
        return read_target(value, order, error);
    return error_set(error, "there is no field \"%.80s\"", key);
}

static bool read_start_order(yajl_val body, struct start_order *order, struct error *error)
{
    for (size_t i = 0; i < body->u.object.len; i++)
        if (!read_field(body->u.object.keys[i], body->u.object.values[i], order, error))
            return false;
    if (order->next)
        return !(order->wish.text || order->wish.all) ||
               error_set(error, "\"next\" takes whichever program comes, so it goes alone");
    return order->wish.text || error_set(error, "the request does not say what to record");
}

static void serve_start(struct http_request *request, void *context)
{
    const struct control_routes *routes = context;
    yajl_val body = http_json_body(request);
    if (!body)
        return;
    struct start_order order = {.wish.is_remote = true};
    struct error error;
    if (!read_start_order(body, &order, &error)) {
        http_reply_error(request, 400, START_FORMS, "%s", error.text);
        return;
    }
    switch (order.next ? control_start_next(routes->control, &error)
                       : control_start(routes->control, &order.wish, &error)) {
    case CONTROL_STARTED:
        feed_reply_status(routes->feed, request);
        break;
    case CONTROL_BUSY:
        http_reply_error(request, 409,
                         control_is_standing(routes->control)
                             ? "add it to the targets in the configuration"
                             : "stop that recording first",
                         "%s", error.text);
        break;
    case CONTROL_NO_TARGET:
        http_reply_error(request, 422, NULL, "%s", error.text);
        break;
    case CONTROL_FAILED:
        http_reply_error(request, 500, NULL, "%s", error.text);
        break;
    }
}

static void serve_stop(struct http_request *request, void *context)
{
    const struct control_routes *routes = context;
    /* Exporters and triggers depend on it, and no request could begin it again. */
    if (control_is_standing(routes->control)) {
        http_reply_error(request, 409, "end the server to stop it",
                         "a recording of standing targets lasts as long as the server");
        return;
    }
    control_stop(routes->control);
    feed_reply_status(routes->feed, request);
}

bool control_routes_add(struct http_server *server, struct control_routes *routes)
{
    const struct http_route table[] = {
        {.method = "GET", .path = "/api/v1/processes", .handler = serve_processes},
        {.method = "POST", .path = "/api/v1/start", .handler = serve_start, .context = routes},
        {.method = "POST", .path = "/api/v1/stop", .handler = serve_stop, .context = routes},
    };
    return http_add_routes(server, table, COUNT_OF(table)) &&
           stack_switch_add_route(control_stack_switch(routes->control), server);
}
