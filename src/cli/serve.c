/* inferspy serve: the dashboard, with recordings that are started and stopped from the page. */
#include <stdio.h>

#include "cli/listen_options.h"
#include "cli/standing_options.h"
#include "cli/trade_desk.h"
#include "cli/watch_options.h"
#include "os/file.h"
#include "server/control_routes.h"
#include "server/flight.h"
#include "server/otlp/exporter.h"
#include "server/playground.h"

struct serve_words {
    struct listen_words listen;
    struct watch_options watch;
    struct standing_words standing;
    const char *metrics_listen, *trades_file;
    const char *target, *all, *next, *chat, *chat_timeout, *check;
};

struct service {
    const struct config *config;
    struct server_options server_options;
    struct metrics_options metrics_options;
    struct monitor_options monitor_options;
    struct standing_options standing;
    struct feed *feed;
    struct server *server;
    struct metrics *metrics;
    struct control *control;
    struct otlp_exporter *otlp;
    struct control_routes routes;
    struct flight *flight;
    const char *trades_file;
    struct book *book;
    struct playground *playground; /* NULL without --chat */
};

static bool read_chat_words(const struct serve_words *words, struct service *service,
                            struct error *error)
{
    const char *const *configured = &service->config->server.chat;
    const char *chat = words->chat ? words->chat : *configured;
    if (!chat)
        return !words->chat_timeout || error_set(error, "--chat-timeout goes with --chat");
    double timeout_s = PLAYGROUND_DEFAULT_TIMEOUT_S;
    if (words->chat_timeout &&
        !cli_number("--chat-timeout", words->chat_timeout, 0.1, 86400, &timeout_s, error))
        return false;
    service->playground = playground_create(chat, (int64_t)(timeout_s * NS_PER_S), error);
    return service->playground ||
           (!words->chat && config_blame(service->config, configured, error));
}

static bool read_words(struct serve_words *words, struct service *service, struct error *error)
{
    if (words->target && !*words->target)
        return error_set(error, "--target needs a process id, name or path");
    if (words->target && words->next)
        return error_set(error, "--next takes whichever program comes, so not a --target");
    if (words->all && !words->target)
        return error_set(error, "--all goes with --target");
    if (words->trades_file && !*words->trades_file)
        return error_set(error, "--trades-file needs a path");
    service->trades_file = words->trades_file;
    if (!watch_options_read(&words->watch, &service->monitor_options, error))
        return false;
    service->config = words->watch.config;
    words->listen = listen_words_over(words->listen, service->config);
    return listen_options_read(&words->listen, false, &service->server_options, error) &&
           listen_metrics_read(words->metrics_listen, service->config, &service->metrics_options,
                               error) &&
           standing_options_read(&words->standing, service->config, words->target || words->next,
                                 &service->standing, error) &&
           (service->otlp = otlp_exporter_create(service->config, cli_say, error)) &&
           read_chat_words(words, service, error);
}

static void tell(const char *line)
{
    cli_say("%s", line);
}

static bool open_service(struct service *service, struct error *error)
{
    struct playground *playground = service->playground;
    const struct feed_options feed_options = {
        .mode = FEED_SERVE,
        .can_control = !standing_is_wanted(&service->standing),
        .max_bytes = service->monitor_options.retention.bytes,
        .max_age_ns = retention_ring_age_ns(service->monitor_options.retention),
        .playground = playground ? playground_endpoint(playground) : NULL,
    };
    if (!os_wait_prepare(error) || !(service->feed = feed_create(&feed_options, error)) ||
        !(service->server = server_create(&service->server_options, service->feed, error)) ||
        !(service->metrics =
              metrics_create(&service->metrics_options, service->server, service->feed, error)) ||
        !(service->book = trade_desk_open(service->trades_file, service->config, service->server,
                                          service->metrics, error)) ||
        !otlp_exporter_start(service->otlp, feed_totals(service->feed), error) ||
        !(service->control = control_create(service->feed, &service->monitor_options, error)))
        return false;
    service->flight = flight_create(service->config, service->server, service->feed,
                                    control_stack_switch(service->control), tell, error);
    if (!service->flight)
        return false;
    service->routes = (struct control_routes){service->control, service->feed};
    struct http_server *http = server_http(service->server);
    return (control_routes_add(http, &service->routes) &&
            (!playground ||
             playground_add_routes(playground, http, service->feed, service->control))) ||
           error_no_memory(error);
}

static bool start_as_told(struct service *service, const struct serve_words *words,
                          struct error *error)
{
    const struct target_wish wish = {.text = words->target, .all = words->all != NULL};
    const struct standing_options *standing = &service->standing;
    for (size_t i = 0; i < standing->rules.count; i++) {
        const char *label = standing->rules.items[i].label;
        if (label && *label)
            shared_totals_expect(feed_totals(service->feed), label);
    }
    if (standing_is_wanted(standing))
        return control_stand(service->control, &standing->rules, standing->hook_socket, error);
    if (words->target)
        return control_start(service->control, &wish, error) == CONTROL_STARTED;
    return !words->next || control_start_next(service->control, error) == CONTROL_STARTED;
}

static void announce(const struct service *service)
{
    struct feed_status status;
    feed_status(service->feed, &status);
    if (status.state == FEED_RECORDING)
        cli_say("%s %s.", standing_is_wanted(&service->standing) ? "Following" : "Attached to",
                status.title);
    if (service->standing.skips_hook_socket)
        cli_say("hook_socket is for Linux, and is left out: ETW gives the inferences here.");
    if (*status.message)
        cli_say("%s", status.message);
    if (*status.fix)
        cli_say("To get them: %s", status.fix);
    listen_announce_metrics(service->metrics);
    listen_announce(service->server);
}

static void close_service(struct service *service)
{
    /* First, so that open pages get the recording's end. */
    if (service->control)
        control_stop(service->control);
    server_destroy(service->server);
    flight_destroy(service->flight);
    metrics_destroy(service->metrics);
    book_destroy(service->book);
    playground_destroy(service->playground);
    control_destroy(service->control);
    otlp_exporter_destroy(service->otlp);
    feed_destroy(service->feed);
}

static int serve_main(char **words)
{
    struct serve_words typed = {0};
    const struct cli_option options[] = {
        LISTEN_OPTIONS(typed.listen),
        METRICS_OPTION(typed.metrics_listen),
        {"--target", NULL, "TARGET", "begin by recording this process id, name or path",
         &typed.target},
        {"--all", NULL, NULL, "take every process that matches, not just the oldest", &typed.all},
        {"--next", NULL, NULL, "begin by waiting for the next session", &typed.next},
        STANDING_OPTIONS(typed.standing),
        {"--chat", NULL, "URL", "chat with this OpenAI-compatible server in the playground",
         &typed.chat},
        {"--chat-timeout", NULL, "SECONDS", "how long to wait for each token (default 120)",
         &typed.chat_timeout},
        {"--trades-file", NULL, "FILE", "keep posted trades here (default: the state folder)",
         &typed.trades_file},
        SAMPLING_OPTIONS(typed.watch),
        {"--check", NULL, NULL, "check the configuration and the flags, and exit", &typed.check},
    };
    int status;
    if (!cli_parse(&(struct cli_syntax){&serve_command, options, COUNT_OF(options), false}, words,
                   &status))
        return status;
    if (words[0])
        return cli_wrong_use(&serve_command, "serve takes no '%s'; name a process with --target",
                             words[0]);
    struct service service = {0};
    struct error error;
    if (!read_words(&typed, &service, &error))
        return cli_wrong_use(&serve_command, "%s", error.text);

    if (typed.check) {
        const char *path = typed.watch.config->path;
        printf("%s is valid.\n", path ? path : "The command line");
        if (!os_file_close(stdout, "standard output", &error))
            status = cli_fail("%s", error.text);
    } else if (typed.standing.print_env) {
        status = standing_print_environment(&service.standing);
    } else if (open_service(&service, &error) && start_as_told(&service, &typed, &error) &&
               metrics_start(service.metrics, &error) && server_start(service.server, &error)) {
        announce(&service);
        listen_wait_for_stop();
    } else {
        status = cli_fail("%s", error.text);
    }
    close_service(&service);
    return status;
}

const struct command serve_command = {
    .name = "serve",
    .arguments =
        "[--config FILE [--check]] [--listen ADDRESS] [--target TARGET | --next] [--chat URL]",
    .summary = "Serve the dashboard, and record the programs that are picked there",
    .details = "It prints the page's address, and runs until Ctrl-C. Each recording replaces the\n"
               "one before, and is kept in memory only: save it from the page.",
    .main = serve_main,
};
