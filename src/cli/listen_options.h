/* The words that the commands which serve the dashboard share. */
#pragma once

#include "cli/cli.h"
#include "monitor/config.h"
#include "server/metrics.h"

struct listen_words {
    const char *listen, *token_file;
};

/* Two entries for a table of cli_option. */
// clang-format off
#define LISTEN_OPTIONS(words)                                                                      \
    {"--listen", NULL, "ADDRESS", "serve at HOST:PORT, HOST or PORT (default 127.0.0.1:7477)",     \
     &(words).listen},                                                                             \
    {"--token-file", NULL, "FILE", "use the token in this file, and not a random one",             \
     &(words).token_file}

#define METRICS_OPTION(text)                                                                       \
    {"--metrics-listen", NULL, "ADDRESS", "also serve /metrics alone here, with no token", &(text)}
// clang-format on

/* Reads them, and takes INFERSPY_TOKEN out of the environment, so call it before any thread or
 * program starts. With `port_may_change`, the default port gives way to a free one if it is taken.
 * A failure is a usage error. */
bool listen_options_read(const struct listen_words *words, bool port_may_change,
                         struct server_options *options, struct error *error);

/* Takes from the file what was not typed. */
struct listen_words listen_words_over(struct listen_words typed, const struct config *config);

/* `typed` is the value of --metrics-listen, or NULL. A failure is a usage error. */
bool listen_metrics_read(const char *typed, const struct config *config,
                         struct metrics_options *options, struct error *error);

/* Prints the address of its own listener, if it has one, to stderr. */
void listen_announce_metrics(const struct metrics *metrics);
/* Prints the page's address to stderr. */
void listen_announce(const struct server *server);
/* Returns at Ctrl-C or its like. It needs os_wait_prepare(). */
void listen_wait_for_stop(void);
