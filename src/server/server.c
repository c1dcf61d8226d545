#include "server/server.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "export/dashboard.h"
#include "os/listener.h"
#include "server/feed_routes.h"

struct server {
    struct feed *feed;
    struct guard guard;
    struct os_listener listener;
    bool owns_listener;
    struct http_server *http;
    char url[128 + 3 * GUARD_TOKEN_BYTES];
};

/* The page holds no data, so it needs no token. Only its own script may run, and may reach only
 * this server. */
static void get_page(struct http_request *request, void *context)
{
    (void)context;
    char policy[1024];
    snprintf(policy, sizeof policy,
             "default-src 'none'; script-src %s; style-src 'unsafe-inline'; img-src data: blob:; "
             "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
             dashboard_script_hashes);
    http_add_header(request, "Content-Security-Policy", policy);
    http_reply_static(request, "text/html; charset=utf-8", dashboard_page, dashboard_page_size);
}

static bool open_listener(struct server *server, const struct server_options *options,
                          struct error *error)
{
    struct error cause;
    enum os_listening result =
        os_listener_open(options->host, options->port, &server->listener, &cause);
    if (result == LISTEN_PORT_TAKEN && options->port_may_change)
        result = os_listener_open(options->host, 0, &server->listener, &cause);
    server->owns_listener = result == LISTEN_OK;
    if (result == LISTEN_PORT_TAKEN)
        return error_set(error,
                         "port %d of %s is in use: choose another with --listen, where port 0 "
                         "means any that is free",
                         options->port, options->host);
    return result == LISTEN_OK || error_set(error, "cannot listen on port %d of %s: %s",
                                            options->port, options->host, cause.text);
}

/* It holds the address and never a name, which could lead to somebody else's server. */
static void write_url(struct server *server)
{
    const char *address = server->listener.address;
    if (strcmp(address, "0.0.0.0") == 0)
        address = "127.0.0.1";
    else if (strcmp(address, "::") == 0)
        address = "::1";
    bool is_ipv6 = strchr(address, ':') != NULL;
    char *at = server->url, *end = at + sizeof server->url;
    at += snprintf(at, (size_t)(end - at), "http://%s%s%s:%d/?token=", is_ipv6 ? "[" : "", address,
                   is_ipv6 ? "]" : "", server->listener.port);
    for (const char *token = server->guard.token; *token; token++)
        at += snprintf(at, (size_t)(end - at), strchr("+/=", *token) ? "%%%02X" : "%c", *token);
}

static bool set_up(struct server *server, const struct server_options *options, struct error *error)
{
    static const struct http_route page = {"GET", "/", get_page, NULL, true};
    struct guard *guard = &server->guard;
    text_copy(guard->host, sizeof guard->host, options->host);
    text_copy(guard->token, sizeof guard->token, options->token);
    if ((!guard->token[0] && !guard_make_token(guard->token, error)) ||
        !open_listener(server, options, error))
        return false;
    guard->is_loopback = guard_is_loopback(server->listener.address);
    write_url(server);
    server->http = http_create(guard);
    return (server->http && http_add_routes(server->http, &page, 1) &&
            feed_routes_add(server->http, server->feed)) ||
           error_no_memory(error);
}

struct server *server_create(const struct server_options *options, struct feed *feed,
                             struct error *error)
{
    struct server *server = calloc(1, sizeof *server);
    if (!server) {
        error_no_memory(error);
        return NULL;
    }
    server->feed = feed;
    if (set_up(server, options, error))
        return server;
    server_destroy(server);
    return NULL;
}

struct http_server *server_http(struct server *server)
{
    return server->http;
}

bool server_start(struct server *server, struct error *error)
{
    server->owns_listener = false;
    return http_start(server->http, server->listener.socket, error);
}

void server_destroy(struct server *server)
{
    if (!server)
        return;
    feed_close(server->feed);
    http_destroy(server->http);
    if (server->owns_listener)
        os_listener_close(&server->listener);
    free(server);
}

const char *server_url(const struct server *server)
{
    return server->url;
}

const char *server_token(const struct server *server)
{
    return server->guard.token;
}

bool server_is_loopback(const struct server *server)
{
    return server->guard.is_loopback;
}
