/*
 * Holds CPU samples until their stacks are whole. A stack comes in later events: the kernel's part
 * at once, the rest when the thread next leaves the kernel. Either may be just a key, whose
 * addresses come when the kernel drops it from its cache.
 */
#pragma once

#include "base/map.h"
#include "formats/kernel_event.h"
#include "timeline/recorder.h"

/* Past this, the oldest sample is recorded with what it has. */
#define STACKS_MAX_BYTES ((size_t)16 << 20)

/* One that is all zeros but for `recorder` is empty. */
struct stacks {
    struct recorder *recorder;
    bool (*takes_sample)(const struct cpu_sample *sample); /* in place of the recorder; or NULL */
    struct waiting_sample *oldest, *newest;
    struct map latest_by_tid, parts_by_key;
    size_t bytes;
    int64_t lost_samples, cut_stacks; /* that are not yet noted */
};

/* Takes a sample without its frames. */
void stacks_add_sample(struct stacks *stacks, const struct cpu_sample *sample, uint64_t address);
/* Takes a stack, a reference or a definition. `of_ns` is the time of the event that it is for. */
void stacks_take(struct stacks *stacks, const struct kernel_event *event, int64_t of_ns);
/* Records the samples that have waited long enough, or else `all`, which frees everything. */
void stacks_record(struct stacks *stacks, int64_t now_ns, bool all);
