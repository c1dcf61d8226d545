/* /metrics, for Prometheus: on the dashboard's server, and on a listener of its own. */
#pragma once

#include "server/server.h"

#define METRICS_DEFAULT_PORT 7478

struct metrics_options {
    bool is_off;
    char host[GUARD_HOST_BYTES]; /* of its own listener; "" for none */
    int port;                    /* 0 for any that is free */
};

struct metrics;

/* Adds the route, takes any port, and starts no thread. Call it before server_start(). */
struct metrics *metrics_create(const struct metrics_options *options, struct server *server,
                               struct feed *feed, struct error *error);
/* Has `write` add its own families to each scrape. There is room for one. Call it before either
 * server starts. */
void metrics_add_writer(struct metrics *metrics, void (*write)(void *context, struct buffer *out),
                        void *context);
bool metrics_start(struct metrics *metrics, struct error *error);
/* Call it after server_destroy(), and before the feed is destroyed. Takes NULL. */
void metrics_destroy(struct metrics *metrics);

/* The address on its own listener; "" if it has none. */
const char *metrics_url(const struct metrics *metrics);
