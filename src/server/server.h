/* The dashboard's server: the page, a feed's routes, and any that a command adds. */
#pragma once

#include "server/feed.h"
#include "server/guard.h"
#include "server/http.h"

#define SERVER_DEFAULT_HOST "127.0.0.1"
#define SERVER_DEFAULT_PORT 7477

struct server_options {
    char host[GUARD_HOST_BYTES];   /* a name or an address, with no brackets */
    int port;                      /* 0 for any that is free */
    bool port_may_change;          /* to any that is free, if this one is taken */
    char token[GUARD_TOKEN_BYTES]; /* "" for a random one */
};

struct server;

/* Takes the port, and starts no thread. `feed` must outlast the server. */
struct server *server_create(const struct server_options *options, struct feed *feed,
                             struct error *error);
/* For http_add_routes(), before server_start(). */
struct http_server *server_http(struct server *server);
bool server_start(struct server *server, struct error *error);
/* Closes the feed, which ends its streams, then stops HTTP. Takes NULL. */
void server_destroy(struct server *server);

/* The page's address, with the token. */
const char *server_url(const struct server *server);
const char *server_token(const struct server *server);
bool server_is_loopback(const struct server *server);
