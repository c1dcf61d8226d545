#include "server/http.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include <yajl/yajl_tree.h>

#include "base/array.h"
#include "os/clock.h"
#include "os/listener.h"
#include "os/thread.h"
#include "server/guard.h"
#include "server/http_request.h"

/* Holds a request's line and headers, which include the cookies of every local site. */
#define CONNECTION_BYTES ((size_t)64 << 10)
/* A connection that has not shown the token cannot keep its place for long. */
#define STRANGER_S 10U
/* Closing on unread bytes resets the connection, which can lose the refusal. So this much of a
 * refused body is read and thrown away. */
#define MAX_DRAINED_BYTES (8 * HTTP_MAX_BODY_BYTES)
#define LAST_ANSWERS_NS (2 * NS_PER_S)

struct http_server {
    const struct guard *guard;
    ARRAY(struct http_route) routes;
    intptr_t listener;
    struct MHD_Daemon *daemon;
    atomic_bool stopping;
    atomic_int request_count;
    struct os_event *request_ended;
};

const char *http_query(struct http_request *request, const char *name)
{
    const char *value = NULL;
    if (MHD_lookup_connection_value_n(request->connection, MHD_GET_ARGUMENT_KIND, name,
                                      strlen(name), &value, NULL) != MHD_YES)
        return NULL;
    return value ? value : "";
}

const char *http_header(struct http_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

static intptr_t socket_of(struct http_request *request)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    return (intptr_t)info->connect_fd;
}

void http_client_address(struct http_request *request, char *out, size_t capacity)
{
    os_socket_peer(socket_of(request), out, capacity);
}

bool http_is_abandoned(struct http_request *request)
{
    return atomic_load(&request->server->stopping) || os_socket_is_hung_up(socket_of(request));
}

/* The route for a path: the one with this method, if there are several. */
static const struct http_route *find_route(const struct http_server *server, const char *method,
                                           const char *path)
{
    const struct http_route *found = NULL;
    for (size_t i = 0; i < server->routes.count; i++) {
        const struct http_route *route = &server->routes.items[i];
        if (strcmp(route->path, path) == 0 && (!found || strcmp(route->method, method) == 0))
            found = route;
    }
    return found;
}

/* Sets the request's route, or answers it. */
static void admit(struct http_request *request, const char *method, const char *path)
{
    const struct http_route *route = find_route(request->server, method, path);
    const struct guard_claims claims = {
        .host = http_header(request, "Host"),
        .origin = http_header(request, "Origin"),
        .fetch_site = http_header(request, "Sec-Fetch-Site"),
        .authorization = http_header(request, "Authorization"),
        .token = http_query(request, "token"),
    };
    /* Only the token's holder learns which routes there are. */
    bool hides_routes = request->server->guard->token[0] && strncmp(path, "/api/", 5) == 0;
    bool is_public = route ? route->is_public : !hides_routes;
    const struct guard_refusal *refusal = guard_check(request->server->guard, &claims, is_public);
    if (refusal) {
        if (refusal->status == 401)
            http_add_header(request, "WWW-Authenticate", "Bearer");
        http_reply_error(request, refusal->status, refusal->fix, "%s", refusal->why);
    } else if (!route) {
        http_reply_error(request, 404, NULL, "this server has no route %.200s", path);
    } else if (strcmp(route->method, method) != 0) {
        http_add_header(request, "Allow", route->method);
        http_reply_error(request, 405, NULL, "%s takes %s, not %.20s", path, route->method, method);
    } else {
        request->route = route;
        if (!is_public)
            MHD_set_connection_option(request->connection, MHD_CONNECTION_OPTION_TIMEOUT,
                                      HTTP_STALLED_S);
    }
}

static void limit_body(struct http_request *request, uint64_t size)
{
    if (!request->route || size <= HTTP_MAX_BODY_BYTES)
        return;
    request->route = NULL;
    http_reply_error(request, 413, NULL, "a request's body may have at most %zu bytes",
                     HTTP_MAX_BODY_BYTES);
}

static enum MHD_Result begin_request(struct http_request *request, const char *method,
                                     const char *path)
{
    const char *length = http_header(request, "Content-Length");
    uint64_t size = length ? strtoull(length, NULL, 10) : 0;
    admit(request, method, path);
    limit_body(request, size);
    return size > MAX_DRAINED_BYTES ? http_send_reply(request) : MHD_YES;
}

static enum MHD_Result take_body(struct http_request *request, const char *bytes, size_t size)
{
    request->received_bytes += size;
    limit_body(request, request->received_bytes);
    if (request->route)
        buffer_add(&request->body, bytes, size);
    return request->received_bytes > MAX_DRAINED_BYTES ? MHD_NO : MHD_YES;
}

/* Called for the headers, for each piece of the body, and at its end. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *bytes, size_t *size, void **state)
{
    (void)version;
    struct http_server *server = context;
    struct http_request *request = *state;
    if (!request) {
        *state = request = malloc(sizeof *request);
        if (!request)
            return MHD_NO;
        *request = (struct http_request){.server = server, .connection = connection};
        atomic_fetch_add(&server->request_count, 1);
        return begin_request(request, method, path);
    }
    if (*size) {
        size_t taken = *size;
        *size = 0;
        return take_body(request, bytes, taken);
    }
    /* While it stops, the library may call again for a request that has its answer. */
    const struct http_route *route = request->route;
    request->route = NULL;
    if (route && atomic_load(&server->stopping))
        http_reply_error(request, 503, NULL, "inferspy is stopping");
    else if (route)
        route->handler(request, route->context);
    return http_send_reply(request);
}

static void on_request_end(void *context, struct MHD_Connection *connection, void **state,
                           enum MHD_RequestTerminationCode reason)
{
    (void)connection, (void)reason;
    struct http_server *server = context;
    struct http_request *request = *state;
    if (!request)
        return;
    *state = NULL;
    http_drop_reply(request);
    yajl_tree_free(request->parsed_body);
    buffer_free(&request->body);
    buffer_free(&request->headers);
    free(request);
    atomic_fetch_sub(&server->request_count, 1);
    os_event_signal(server->request_ended);
}

struct http_server *http_create(const struct guard *guard)
{
    struct http_server *server = calloc(1, sizeof *server);
    if (server)
        server->request_ended = os_event_create();
    if (!server || !server->request_ended) {
        free(server);
        return NULL;
    }
    server->guard = guard;
    return server;
}

bool http_add_routes(struct http_server *server, const struct http_route *routes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!ARRAY_PUSH(server->routes, routes[i]))
            return false;
    return true;
}

static void start_daemon(void *context)
{
    struct http_server *server = context;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, server->listener, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, HTTP_MAX_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, STRANGER_S, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    server->daemon =
        MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC,
                         0, NULL, NULL, on_request, server, MHD_OPTION_ARRAY, options,
                         MHD_OPTION_NOTIFY_COMPLETED, on_request_end, server, MHD_OPTION_END);
}

bool http_start(struct http_server *server, intptr_t listener, struct error *error)
{
    server->listener = listener;
    /* The library's threads inherit this one's name, and its deafness to signals. */
    os_thread_join(os_thread_start("http", start_daemon, server));
    return server->daemon ||
           error_set(error, "cannot start the HTTP server: out of memory or threads");
}

void http_destroy(struct http_server *server)
{
    if (!server)
        return;
    atomic_store(&server->stopping, true);
    int64_t deadline_ns = os_clock_ns() + LAST_ANSWERS_NS;
    while (atomic_load(&server->request_count) && os_event_wait(server->request_ended, deadline_ns))
        continue;
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    os_event_destroy(server->request_ended);
    free(server->routes.items);
    free(server);
}
