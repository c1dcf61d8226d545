#include "cli/run_server.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "os/processes.h"
#include "server/stack_switch.h"

struct run_server {
    struct feed *feed;
    struct server *server;
    struct metrics *metrics;
    struct stack_switch *stacks;
    spool_output *output;
    void *output_context;
};

static void pass_to_both(void *context, const uint8_t *chunk, size_t size)
{
    const struct run_server *server = context;
    feed_chunk(server->feed, chunk, size);
    server->output(server->output_context, chunk, size);
}

struct run_server *run_server_create(const struct server_options *options,
                                     const struct metrics_options *metrics,
                                     struct monitor_options *monitor, struct error *error)
{
    struct run_server *server = calloc(1, sizeof *server);
    if (!server) {
        error_no_memory(error);
        return NULL;
    }
    server->feed =
        feed_create(&(struct feed_options){.mode = FEED_RUN,
                                           .max_bytes = monitor->retention.bytes,
                                           .max_age_ns = retention_ring_age_ns(monitor->retention)},
                    error);
    server->server = server->feed ? server_create(options, server->feed, error) : NULL;
    if (!server->server ||
        !(server->metrics = metrics_create(metrics, server->server, server->feed, error))) {
        run_server_destroy(server);
        return NULL;
    }
    server->stacks = stack_switch_create(server->feed);
    if (!server->stacks || !stack_switch_add_route(server->stacks, server_http(server->server))) {
        run_server_destroy(server);
        error_no_memory(error);
        return NULL;
    }
    server->output = monitor->output;
    server->output_context = monitor->output_context;
    monitor->output = pass_to_both;
    monitor->output_context = server;
    monitor->is_watched = feed_is_watched;
    monitor->watched_context = server->feed;
    return server;
}

bool run_server_start(struct run_server *server, const char *program, int32_t pid,
                      struct error *error)
{
    if (!server)
        return true;
    char title[FEED_TEXT_BYTES];
    snprintf(title, sizeof title, "%.900s (pid %" PRId32 ")", text_file_name(program), pid);
    if (!feed_begin(server->feed, title, error) || !metrics_start(server->metrics, error) ||
        !server_start(server->server, error))
        return false;
    listen_announce_metrics(server->metrics);
    listen_announce(server->server);
    return true;
}

void run_server_connect(struct run_server *server, struct monitor *monitor)
{
    if (server)
        stack_switch_connect(server->stacks, monitor);
}

void run_server_tell_ending(struct run_server *server, const struct os_ending *ending)
{
    if (!server)
        return;
    char message[96];
    if (ending->signal)
        snprintf(message, sizeof message, "The program was killed by %s.", ending->signal_name);
    else
        snprintf(message, sizeof message, "The program exited with status %" PRId64 ".",
                 ending->code);
    feed_set_state(server->feed, FEED_STOPPED, NULL, message, NULL);
}

void run_server_stay(struct run_server *server)
{
    struct error error;
    if (!os_wait_prepare(&error)) {
        cli_fail("%s", error.text);
        return;
    }
    cli_say("The dashboard stays at %s until Ctrl-C.", server_url(server->server));
    listen_wait_for_stop();
}

void run_server_destroy(struct run_server *server)
{
    if (!server)
        return;
    server_destroy(server->server);
    metrics_destroy(server->metrics);
    stack_switch_destroy(server->stacks);
    feed_destroy(server->feed);
    free(server);
}
