/* One client's server-sent events: a feed's status, and its chunks or its records. */
#pragma once

#include "server/feed.h"
#include "server/http.h"

struct feed_stream_options {
    bool sends_chunks; /* otherwise records, from now on */
    /* For chunks. */
    const char *recording; /* NULL for the current one */
    int64_t after;         /* a sequence number; UNKNOWN for all that are held */
};

/* False when out of memory. */
bool feed_stream_open(struct feed *feed, const struct feed_stream_options *options,
                      struct http_stream *stream);

/* Writes the document that GET /api/v1/status and the `status` event give. */
void feed_status_write(struct json *json, const struct feed_status *status);
