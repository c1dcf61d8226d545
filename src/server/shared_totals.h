/* The lifetime totals behind a lock. feed_totals() gives a feed's. Any thread may call these. */
#pragma once

#include "analysis/totals.h"

struct shared_totals;

/* NULL when out of memory. */
struct shared_totals *shared_totals_create(void);
/* Takes NULL. */
void shared_totals_destroy(struct shared_totals *shared);

/* Each is as its namesake in analysis/totals.h. */
bool shared_totals_begin(struct shared_totals *shared, const char *target);
void shared_totals_expect(struct shared_totals *shared, const char *target);
void shared_totals_feed(struct shared_totals *shared, const uint8_t *chunk, size_t size);
/* The hook runs on the writer's thread with the lock held: it must not wait, or call any of these.
 * Once this has returned, the hook that it replaced is not running. */
void shared_totals_on_slow(struct shared_totals *shared, int64_t bound_ns,
                           slow_inference_hook *hook, void *context);
void shared_totals_report(struct shared_totals *shared, enum total_kind kind, const char *what,
                          double value);
bool shared_totals_take(struct shared_totals *shared, const char *reader,
                        struct totals_snapshot *snapshot);
