/* Posts one signal's requests, and works out when the next may go. One thread uses it. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"
#include "server/otlp/settings.h"

struct otlp_sender {
    const struct otlp_destination *to;
    const char *what; /* "metrics" or "spans" */
    otlp_say *say;
    uint64_t chance;
    /* Another thread sets it, from 0, to cut short any request that lasts beyond it. */
    _Atomic int64_t closing_ns;

    int64_t retry_ns;     /* nothing should be sent before this */
    int64_t throttled_ns; /* nothing may be, as the receiver said so */
    int failures;         /* in a row */
    int64_t quiet_until_ns;
    bool has_complained;
};

enum otlp_outcome {
    OTLP_ACCEPTED, /* perhaps in part */
    OTLP_TRY_AGAIN,
    OTLP_REFUSED, /* for good */
};

/* One attempt. `rejected` gets how many items an accepted request lost. */
enum otlp_outcome otlp_sender_post(struct otlp_sender *sender, const struct buffer *request,
                                   int64_t *rejected);

/* The wait after that many failures in a row. `jitter` is from 0 to 1. */
int64_t otlp_backoff_ns(int failures, double jitter);
