#include "sources/etw/windows/sample_tap.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "os/clock.h"
#include "os/windows/windows.h"

/* Windows's own, until an event states another. It is the machine's, so it is left as it is. */
#define USUAL_INTERVAL_NS NS_PER_MS
#define MAX_WAITING_BYTES ((size_t)16 << 20)
#define MAX_THREADS 65536

static SRWLOCK tap_lock = SRWLOCK_INIT;
static struct {
    bool flows;
    int64_t period_ns; /* 0 while it is closed */
    int64_t start_ns, end_ns;
    struct map unsampled_by_tid; /* nanoseconds, in place of a pointer */
    struct tapped_samples waiting;
    size_t waiting_bytes;
} tap;

void sample_tap_set_flowing(bool flows)
{
    AcquireSRWLockExclusive(&tap_lock);
    tap.flows = flows;
    ReleaseSRWLockExclusive(&tap_lock);
}

bool sample_tap_is_flowing(void)
{
    AcquireSRWLockExclusive(&tap_lock);
    bool flows = tap.flows;
    ReleaseSRWLockExclusive(&tap_lock);
    return flows;
}

static void keep_if_due(const struct cpu_sample *sample)
{
    uint64_t tid = (uint64_t)sample->tid;
    int64_t weight_ns = (intptr_t)map_remove(&tap.unsampled_by_tid, tid) +
                        (sample->interval_ns > 0 ? sample->interval_ns : USUAL_INTERVAL_NS);
    if (weight_ns < tap.period_ns) {
        if (tap.unsampled_by_tid.count >= MAX_THREADS)
            map_free(&tap.unsampled_by_tid);
        map_put(&tap.unsampled_by_tid, tid, (void *)(intptr_t)weight_ns);
        return;
    }
    size_t size = sample->frame_count * sizeof *sample->frames;
    struct tapped_sample *kept =
        tap.waiting_bytes < MAX_WAITING_BYTES ? malloc(sizeof *kept + size) : NULL;
    if (!kept || !ARRAY_PUSH(tap.waiting.all, kept)) {
        free(kept);
        tap.waiting.dropped++;
        return;
    }
    *kept = (struct tapped_sample){sample->time_ns, weight_ns, sample->pid, sample->tid,
                                   sample->frame_count};
    memcpy(kept->addresses, sample->frames, size);
    tap.waiting_bytes += sizeof *kept + size;
}

bool sample_tap_offer(const struct cpu_sample *sample)
{
    AcquireSRWLockExclusive(&tap_lock);
    bool is_wanted =
        tap.period_ns && sample->time_ns >= tap.start_ns && sample->time_ns <= tap.end_ns;
    if (is_wanted)
        keep_if_due(sample);
    ReleaseSRWLockExclusive(&tap_lock);
    return is_wanted;
}

bool sample_tap_open(int64_t period_ns)
{
    AcquireSRWLockExclusive(&tap_lock);
    bool flows = tap.flows;
    tap.period_ns = flows ? period_ns : 0;
    tap.start_ns = os_clock_ns();
    tap.end_ns = INT64_MAX;
    ReleaseSRWLockExclusive(&tap_lock);
    return flows;
}

void sample_tap_end_at(int64_t end_ns)
{
    AcquireSRWLockExclusive(&tap_lock);
    tap.end_ns = end_ns;
    ReleaseSRWLockExclusive(&tap_lock);
}

struct tapped_samples sample_tap_collect(void)
{
    AcquireSRWLockExclusive(&tap_lock);
    struct tapped_samples collected = tap.waiting;
    tap.waiting = (struct tapped_samples){0};
    tap.waiting_bytes = 0;
    ReleaseSRWLockExclusive(&tap_lock);
    return collected;
}

struct tapped_samples sample_tap_close(void)
{
    AcquireSRWLockExclusive(&tap_lock);
    tap.period_ns = 0;
    map_free(&tap.unsampled_by_tid);
    ReleaseSRWLockExclusive(&tap_lock);
    return sample_tap_collect();
}
