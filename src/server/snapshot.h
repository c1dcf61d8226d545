/* Cuts a whole .ispy file out of a feed: what its ring holds, then what comes until some time. */
#pragma once

#include "base/buffer.h"
#include "server/feed.h"
#include "server/triggers.h"

struct snapshot;

/* The file takes at most `max_bytes`: it leaves the oldest segments out, and then ends early.
 * NULL if nothing has been recorded, or if not even the newest segment's start fits. */
struct snapshot *snapshot_begin(struct feed *feed, const struct snapshot_cause *cause,
                                int64_t end_ns, size_t max_bytes, struct error *error);
/* Takes NULL. */
void snapshot_destroy(struct snapshot *snapshot);

/* Makes it last until `end_ns` at least. */
void snapshot_extend(struct snapshot *snapshot, int64_t end_ns);
void snapshot_add_cause(struct snapshot *snapshot, const struct snapshot_cause *cause);
/* Adds the next bytes, if there are any yet, and never waits. False once it has added the last. */
bool snapshot_read(struct snapshot *snapshot, struct buffer *out);
/* When the recording started, on the timeline's clock. */
int64_t snapshot_origin_ns(const struct snapshot *snapshot);
