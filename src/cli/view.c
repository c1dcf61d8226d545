/* inferspy view: shows a recording in the dashboard. */
#include "cli/listen_options.h"
#include "cli/recording_options.h"
#include "os/processes.h"

static bool serve_file(struct feed *feed, const char *path, const struct server_options *options,
                       struct error *error)
{
    if (!feed_open_file(feed, path, error) || !os_wait_prepare(error))
        return false;
    struct server *server = server_create(options, feed, error);
    bool started = server && server_start(server, error);
    if (started) {
        listen_announce(server);
        cli_say("Open it in a browser. Ctrl-C stops the server.");
        listen_wait_for_stop();
    }
    server_destroy(server);
    return started;
}

static int view_main(char **words)
{
    struct listen_words listen = {0};
    const struct cli_option options[] = {LISTEN_OPTIONS(listen)};
    const struct cli_syntax syntax = {&view_command, options, COUNT_OF(options), false};
    int64_t from_ns, to_ns;
    int status;
    if (!cli_parse(&syntax, words, &status) ||
        !cli_recording_words(&view_command, words, NULL, NULL, &from_ns, &to_ns, &status))
        return status;
    struct error error;
    struct server_options wanted;
    if (!listen_options_read(&listen, true, &wanted, &error))
        return cli_wrong_use(&view_command, "%s", error.text);

    struct feed *feed = feed_create(&(struct feed_options){.mode = FEED_VIEW}, &error);
    bool served = feed && serve_file(feed, words[0], &wanted, &error);
    feed_destroy(feed);
    return served ? EXIT_FINE : cli_fail("%s", error.text);
}

const struct command view_command = {
    .name = "view",
    .arguments = "RECORDING [--listen ADDRESS] [--token-file FILE]",
    .summary = "Open a recording in the dashboard",
    .details =
        "It prints the page's address, and serves until Ctrl-C. If the default port is\n"
        "taken, it uses another. `inferspy report --html` makes a page that needs no server.",
    .main = view_main,
};
