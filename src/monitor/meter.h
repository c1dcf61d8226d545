/* Adds up the CPU and waiting time of a group of threads: one thread, a pool, a process or all. */
#pragma once

#include "base/common.h"

enum thread_state {
    THREAD_BLOCKED,
    THREAD_RUNNING,
    THREAD_WAITING, /* for a CPU */
};

struct meter {
    int64_t cpu_ns, wait_ns, switches; /* as of `since_ns` */
    int64_t since_ns;
    int32_t running, waiting; /* threads */
};

static inline void meter_advance(struct meter *meter, int64_t now_ns)
{
    meter->cpu_ns += meter->running * (now_ns - meter->since_ns);
    meter->wait_ns += meter->waiting * (now_ns - meter->since_ns);
    meter->since_ns = now_ns;
}

/* One of its threads changes state. */
static inline void meter_shift(struct meter *meter, enum thread_state from, enum thread_state to,
                               int64_t now_ns)
{
    meter_advance(meter, now_ns);
    meter->running += (to == THREAD_RUNNING) - (from == THREAD_RUNNING);
    meter->waiting += (to == THREAD_WAITING) - (from == THREAD_WAITING);
}
