/* Reading the ring that a perf event maps. Inline, since the sampler looks at one on every tick. */
#pragma once

#include <linux/perf_event.h>
#include <string.h>

#include "base/common.h"

/* The kernel has written up to here. */
static inline uint64_t perf_ring_head(const struct perf_event_mmap_page *control)
{
    return __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
}

/* Copies bytes that may wrap round the ring's end. */
static inline void perf_ring_copy(const struct perf_event_mmap_page *control, uint64_t position,
                                  void *out, size_t size)
{
    const char *data = (const char *)control + control->data_offset;
    size_t offset = position & (control->data_size - 1);
    size_t before_wrap = control->data_size - offset;
    if (size <= before_wrap) {
        memcpy(out, data + offset, size);
        return;
    }
    memcpy(out, data + offset, before_wrap);
    memcpy((char *)out + before_wrap, data, size - before_wrap);
}

/* Lets the kernel write over all that comes before `position`. */
static inline void perf_ring_release(struct perf_event_mmap_page *control, uint64_t position)
{
    __atomic_store_n(&control->data_tail, position, __ATOMIC_RELEASE);
}
