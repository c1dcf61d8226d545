/* What a response cost, from the stretch of the live recording that it took. */
#pragma once

#include "server/chat_client.h"
#include "server/feed.h"

struct json;

struct chat_usage {
    struct feed *feed;
    /* The recording that holds the server's process; "" if there is none, and `failure` says why.
     */
    char recording[FEED_ID_BYTES];
    struct chat_failure failure;
    int32_t pid;
    bool overlaps_another; /* another response was under way meanwhile */

    struct analysis *analysis;
    const struct summary *summary; /* NULL until it is measured */
};

/* Waits until the readings that follow the response have come, for a few seconds at most. */
void chat_usage_measure(struct chat_usage *usage, const struct chat_response *response,
                        const struct chat_listener *listener);
/* Writes the members of the `usage` event. */
void chat_usage_write(struct json *json, const struct chat_usage *usage,
                      const struct chat_response *response);
void chat_usage_free(struct chat_usage *usage);
