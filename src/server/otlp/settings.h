/* Where and how to send OTLP: the configuration file's keys, over the OTEL_* variables. */
#pragma once

#include "monitor/config.h"
#include "os/http_client.h"

#define OTLP_MAX_PAIRS 64

enum otlp_signal {
    OTLP_METRICS,
    OTLP_TRACES,
    OTLP_SIGNALS
};

/* Prints a line for the operator, from any thread. */
typedef void otlp_say(const char *format, ...) PRINTF_LIKE(1, 2);

struct otlp_pairs {
    size_t count;
    struct config_pair items[OTLP_MAX_PAIRS];
};

struct otlp_destination {
    bool is_on;
    struct endpoint endpoint;
    const char *headers[OTLP_MAX_PAIRS];
    size_t header_count;
    struct os_tls_files tls;
    int64_t timeout_ns;  /* for one request */
    int64_t interval_ns; /* between two that are due */
};

struct otlp_settings {
    struct otlp_destination to[OTLP_SIGNALS];
    struct otlp_pairs resource; /* the attributes that the operator gave */
    bool is_delta;
    int64_t slow_ns;
    double span_share; /* of the slow inferences, those that are sent */
    size_t max_queued_spans, max_batch_spans;
    ARRAY(char *) texts; /* what the fields point to */
};

/* There is no default endpoint: with none, no signal is on. A variable whose bad value has a safe
 * default is passed over with a word to `say`. Free the settings whatever it returns. */
bool otlp_settings_read(struct otlp_settings *settings, const struct config *config, otlp_say *say,
                        struct error *error);
void otlp_settings_free(struct otlp_settings *settings);
