#include "server/shared_totals.h"

#include <math.h>
#include <stdlib.h>

#include "os/clock.h"
#include "os/machine.h"
#include "os/thread.h"

struct shared_totals {
    struct os_mutex *lock;
    struct totals *totals;
    int64_t own_cpu_ns; /* as much as has been reported */
};

struct shared_totals *shared_totals_create(void)
{
    struct shared_totals *shared = calloc(1, sizeof *shared);
    if (shared && (shared->lock = os_mutex_create()) &&
        (shared->totals = totals_create(os_wall_clock_ns())))
        return shared;
    shared_totals_destroy(shared);
    return NULL;
}

void shared_totals_destroy(struct shared_totals *shared)
{
    if (!shared)
        return;
    totals_destroy(shared->totals);
    os_mutex_destroy(shared->lock);
    free(shared);
}

bool shared_totals_begin(struct shared_totals *shared, const char *target)
{
    os_mutex_lock(shared->lock);
    bool begun = totals_begin(shared->totals, target);
    os_mutex_unlock(shared->lock);
    return begun;
}

void shared_totals_expect(struct shared_totals *shared, const char *target)
{
    os_mutex_lock(shared->lock);
    totals_expect(shared->totals, target);
    os_mutex_unlock(shared->lock);
}

void shared_totals_feed(struct shared_totals *shared, const uint8_t *chunk, size_t size)
{
    os_mutex_lock(shared->lock);
    totals_feed(shared->totals, chunk, size);
    os_mutex_unlock(shared->lock);
}

void shared_totals_on_slow(struct shared_totals *shared, int64_t bound_ns,
                           slow_inference_hook *hook, void *context)
{
    os_mutex_lock(shared->lock);
    totals_on_slow(shared->totals, bound_ns, hook, context);
    os_mutex_unlock(shared->lock);
}

void shared_totals_report(struct shared_totals *shared, enum total_kind kind, const char *what,
                          double value)
{
    os_mutex_lock(shared->lock);
    totals_report(shared->totals, kind, what, value);
    os_mutex_unlock(shared->lock);
}

bool shared_totals_take(struct shared_totals *shared, const char *reader,
                        struct totals_snapshot *snapshot)
{
    int64_t rss_bytes = os_own_resident_bytes();
    os_mutex_lock(shared->lock);
    struct totals *totals = shared->totals;
    int64_t growth_ns = max_i64(os_own_cpu_ns() - shared->own_cpu_ns, 0);
    shared->own_cpu_ns += growth_ns;
    totals_report(totals, TOTAL_AGENT_CPU, NULL, (double)growth_ns / NS_PER_S);
    totals_report(totals, TOTAL_AGENT_RSS, NULL, rss_bytes == UNKNOWN ? NAN : (double)rss_bytes);
    bool taken = totals_take(totals, reader, os_wall_clock_ns(), snapshot);
    os_mutex_unlock(shared->lock);
    return taken;
}
