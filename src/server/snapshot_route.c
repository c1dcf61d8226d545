#include "server/snapshot_route.h"

#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_tree.h>

#include "base/json.h"
#include "os/clock.h"

/* Each keeps the ring's past in memory until it has been sent. */
#define MAX_UNDER_WAY 4
#define WAIT_NS (200 * NS_PER_MS)
#define FIRST_CHUNK_WAIT_NS (5 * NS_PER_S)

struct call {
    struct snapshot_route *route;
    struct snapshot_job *job;
    struct os_event *news;
};

static bool read_field(const char *key, yajl_val value, struct snapshot_order *order,
                       struct error *error)
{
    if (strcmp(key, "after_s") == 0) {
        double seconds = YAJL_IS_DOUBLE(value) ? YAJL_GET_DOUBLE(value) : -1;
        if (seconds < 0 || seconds > SNAPSHOT_MAX_AFTER_S)
            return error_set(error, "\"after_s\" takes seconds from 0 to %d", SNAPSHOT_MAX_AFTER_S);
        order->after_ns = (int64_t)(seconds * NS_PER_S);
        return true;
    }
    bool *on = strcmp(key, "stacks") == 0     ? &order->wants_stacks
               : strcmp(key, "download") == 0 ? &order->is_download
                                              : NULL;
    if (!on)
        return error_set(error, "there is no field \"%.80s\"", key);
    *on = YAJL_IS_TRUE(value);
    return *on || YAJL_IS_FALSE(value) || error_set(error, "\"%s\" must be true or false", key);
}

static bool read_order(struct http_request *request, struct snapshot_order *order)
{
    yajl_val body = http_json_body(request);
    struct error error;
    for (size_t i = 0; body && i < body->u.object.len; i++) {
        if (!read_field(body->u.object.keys[i], body->u.object.values[i], order, &error)) {
            http_reply_error(request, 400, "send {}, or {\"after_s\": 5, \"stacks\": true}", "%s",
                             error.text);
            return false;
        }
    }
    return body != NULL;
}

static void end_call(void *context)
{
    struct call *call = context;
    feed_unfollow(call->route->means->feed, call->news);
    os_event_destroy(call->news);
    snapshot_job_destroy(call->job);
    atomic_fetch_sub(&call->route->under_way, 1);
    free(call);
}

static bool has_past(struct feed *feed)
{
    feed_wait_for(feed, 0, os_clock_ns() + FIRST_CHUNK_WAIT_NS);
    struct feed_extent extent;
    feed_extent(feed, &extent);
    return extent.end > 0;
}

/* NULL once it has answered with the error. */
static struct call *begin_call(struct http_request *request, struct snapshot_route *route,
                               const struct snapshot_order *order)
{
    struct feed *feed = route->means->feed;
    struct call *call = calloc(1, sizeof *call);
    if (!call)
        return NULL;
    call->route = route;
    struct error error;
    if (atomic_fetch_add(&route->under_way, 1) >= MAX_UNDER_WAY)
        http_reply_error(request, 429, "wait for one to end", "%d snapshots are under way",
                         MAX_UNDER_WAY);
    else if (!has_past(feed))
        http_reply_error(request, 409, "give `inferspy serve` a target",
                         "nothing has been recorded yet");
    else if (!(call->news = os_event_create()) || !feed_follow(feed, call->news))
        http_reply_error(request, 500, NULL, "out of memory");
    else if (!(call->job = snapshot_job_begin(route->means, order, &error)))
        http_reply_error(request, 500, NULL, "%s", error.text);
    else
        return call;
    end_call(call);
    return NULL;
}

static enum http_flow send_more(void *context, struct buffer *out)
{
    struct call *call = context;
    bool goes_on = snapshot_read(call->job->snapshot, out);
    if (goes_on && !out->size)
        os_event_wait(call->news, os_clock_ns() + WAIT_NS);
    return out->failed ? HTTP_BROKEN : goes_on ? HTTP_MORE : HTTP_DONE;
}

static void reply_saved(struct http_request *request, const struct snapshot_job *job)
{
    struct json *json = http_reply_json(request, 200);
    if (!json)
        return;
    json_begin_object(json, NULL);
    json_text(json, "path", job->file.path);
    json_integer(json, "bytes", job->file.size);
    json_text(json, "profile", *job->file.profile_path ? job->file.profile_path : NULL);
    json_text(json, "stacks_error", *job->stack_flaw.text ? job->stack_flaw.text : NULL);
    json_end_object(json);
}

/* It goes on if the client hangs up: a script need not wait for the seconds after. */
static void save(struct http_request *request, struct call *call)
{
    struct error error;
    enum snapshot_progress progress;
    while ((progress = snapshot_job_step(call->job, &error)) < SNAPSHOT_SAVED)
        if (progress == SNAPSHOT_WAITING)
            os_event_wait(call->news, os_clock_ns() + WAIT_NS);
    if (progress == SNAPSHOT_SAVED)
        reply_saved(request, call->job);
    else
        http_reply_error(request, 500, NULL, "%s", error.text);
    end_call(call);
}

static void post_snapshot(struct http_request *request, void *route)
{
    struct snapshot_order order = {.cause = {"manual", os_clock_ns(), UNKNOWN, "it was asked for"}};
    struct call *call = read_order(request, &order) ? begin_call(request, route, &order) : NULL;
    if (call && order.is_download)
        http_reply_stream(request, HTTP_BYTES, &(struct http_stream){send_more, end_call, call});
    else if (call)
        save(request, call);
}

bool snapshot_route_add(struct snapshot_route *route, struct http_server *server)
{
    const struct http_route entry = {
        .method = "POST", .path = "/api/v1/snapshot", .handler = post_snapshot, .context = route};
    return http_add_routes(server, &entry, 1);
}
