#include "server/stack_switch.h"

#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_tree.h>

#include "os/thread.h"
#include "server/feed_routes.h"
#include "sources/stacks/stacks.h"

#define SHORTEST_S 0.1
#define LONGEST_S 3600

struct stack_switch {
    struct feed *feed;
    struct os_mutex *lock;
    struct monitor *monitor;
};

struct stack_switch *stack_switch_create(struct feed *feed)
{
    struct stack_switch *stacks = calloc(1, sizeof *stacks);
    if (!stacks || !(stacks->lock = os_mutex_create())) {
        free(stacks);
        return NULL;
    }
    stacks->feed = feed;
    return stacks;
}

void stack_switch_destroy(struct stack_switch *stacks)
{
    if (stacks)
        os_mutex_destroy(stacks->lock);
    free(stacks);
}

static void tell_feed(const struct stack_switch *stacks)
{
    feed_set_stacks(stacks->feed, stacks->monitor ? monitor_stacks_until_ns(stacks->monitor) : 0);
}

void stack_switch_connect(struct stack_switch *stacks, struct monitor *monitor)
{
    os_mutex_lock(stacks->lock);
    stacks->monitor = monitor;
    tell_feed(stacks);
    os_mutex_unlock(stacks->lock);
}

bool stack_switch_start(struct stack_switch *stacks, int hz, int64_t duration_ns,
                        struct error *error)
{
    os_mutex_lock(stacks->lock);
    bool started = stacks->monitor ? monitor_start_stacks(stacks->monitor, hz, duration_ns, error)
                                   : error_set(error, "no program is being recorded");
    tell_feed(stacks);
    os_mutex_unlock(stacks->lock);
    return started;
}

static bool read_duration(yajl_val body, int64_t *duration_ns, struct error *error)
{
    *duration_ns = 0;
    for (size_t i = 0; i < body->u.object.len; i++) {
        yajl_val value = body->u.object.values[i];
        if (strcmp(body->u.object.keys[i], "duration_s") != 0)
            return error_set(error, "there is no field \"%.80s\"", body->u.object.keys[i]);
        if (!YAJL_IS_DOUBLE(value) || YAJL_GET_DOUBLE(value) < SHORTEST_S ||
            YAJL_GET_DOUBLE(value) > LONGEST_S)
            return error_set(error, "\"duration_s\" takes seconds from %g to %d", SHORTEST_S,
                             LONGEST_S);
        *duration_ns = (int64_t)(YAJL_GET_DOUBLE(value) * NS_PER_S);
    }
    return true;
}

static void serve_stacks(struct http_request *request, void *context)
{
    struct stack_switch *stacks = context;
    yajl_val body = http_json_body(request);
    if (!body)
        return;
    int64_t duration_ns;
    struct error error;
    if (!read_duration(body, &duration_ns, &error)) {
        http_reply_error(request, 400, "send {}, or {\"duration_s\": 10}", "%s", error.text);
        return;
    }
    os_mutex_lock(stacks->lock);
    bool is_live = stacks->monitor != NULL;
    bool started = is_live && monitor_start_stacks(stacks->monitor, 0, duration_ns, &error);
    tell_feed(stacks);
    os_mutex_unlock(stacks->lock);
    if (started)
        feed_reply_status(stacks->feed, request);
    else if (is_live)
        http_reply_error(request, 422, NULL, "%s", error.text);
    else
        http_reply_error(request, 409, "start a recording first", "no program is being recorded");
}

bool stack_switch_add_route(struct stack_switch *stacks, struct http_server *server)
{
    const struct http_route route = {
        .method = "POST", .path = "/api/v1/stacks", .handler = serve_stacks, .context = stacks};
    return http_add_routes(server, &route, 1);
}
