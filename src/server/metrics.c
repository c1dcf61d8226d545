#include "server/metrics.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "export/prometheus.h"
#include "os/listener.h"
#include "server/shared_totals.h"

struct metrics {
    struct guard guard; /* with no token, so that only a public route can be reached */
    struct os_listener listener;
    bool owns_listener;
    struct http_server *http; /* NULL without a listener of its own */
    char url[128];
    struct shared_totals *totals;
    void (*write_more)(void *context, struct buffer *out); /* or NULL */
    void *more_context;
};

static void get_metrics(struct http_request *request, void *context)
{
    const struct metrics *metrics = context;
    /* Each scraper has its own peaks, so a look with curl takes none from Prometheus. */
    const char *name = http_query(request, "reader"), *agent = http_header(request, "User-Agent");
    char address[64], reader[512];
    http_client_address(request, address, sizeof address);
    if (name)
        snprintf(reader, sizeof reader, "named %.400s", name);
    else
        snprintf(reader, sizeof reader, "at %s %.400s", address, agent ? agent : "");
    struct totals_snapshot snapshot;
    struct buffer body = {0};
    if (shared_totals_take(metrics->totals, reader, &snapshot))
        prometheus_write(&snapshot, &body);
    else
        body.failed = true;
    totals_snapshot_free(&snapshot);
    if (metrics->write_more)
        metrics->write_more(metrics->more_context, &body);
    http_reply_buffer(request, 200, PROMETHEUS_TYPE, &body);
}

static bool add_route(struct http_server *http, struct metrics *metrics, bool is_public,
                      struct error *error)
{
    const struct http_route route = {"GET", "/metrics", get_metrics, metrics, is_public};
    return (http && http_add_routes(http, &route, 1)) || error_no_memory(error);
}

static bool open_listener(struct metrics *metrics, const struct metrics_options *options,
                          struct error *error)
{
    struct error cause;
    if (os_listener_open(options->host, options->port, &metrics->listener, &cause) != LISTEN_OK)
        return error_set(error,
                         "cannot listen for Prometheus on port %d of %s: %s; choose another "
                         "address with --metrics-listen or exporters.prometheus.listen",
                         options->port, options->host, cause.text);
    metrics->owns_listener = true;
    const char *address = metrics->listener.address;
    text_copy(metrics->guard.host, sizeof metrics->guard.host, options->host);
    metrics->guard.is_loopback = guard_is_loopback(address);
    snprintf(metrics->url, sizeof metrics->url,
             strchr(address, ':') ? "http://[%s]:%d/metrics" : "http://%s:%d/metrics", address,
             metrics->listener.port);
    metrics->http = http_create(&metrics->guard);
    return add_route(metrics->http, metrics, true, error);
}

struct metrics *metrics_create(const struct metrics_options *options, struct server *server,
                               struct feed *feed, struct error *error)
{
    struct metrics *metrics = calloc(1, sizeof *metrics);
    if (!metrics) {
        error_no_memory(error);
        return NULL;
    }
    metrics->totals = feed_totals(feed);
    if (options->is_off ||
        (add_route(server_http(server), metrics, server_is_loopback(server), error) &&
         (!*options->host || open_listener(metrics, options, error))))
        return metrics;
    metrics_destroy(metrics);
    return NULL;
}

void metrics_add_writer(struct metrics *metrics, void (*write)(void *context, struct buffer *out),
                        void *context)
{
    metrics->write_more = write;
    metrics->more_context = context;
}

bool metrics_start(struct metrics *metrics, struct error *error)
{
    metrics->owns_listener = false;
    return !metrics->http || http_start(metrics->http, metrics->listener.socket, error);
}

void metrics_destroy(struct metrics *metrics)
{
    if (!metrics)
        return;
    http_destroy(metrics->http);
    if (metrics->owns_listener)
        os_listener_close(&metrics->listener);
    free(metrics);
}

const char *metrics_url(const struct metrics *metrics)
{
    return metrics->url;
}
