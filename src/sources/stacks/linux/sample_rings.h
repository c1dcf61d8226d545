/* The perf events that sample threads, and the rings that they write to: one for each CPU. */
#pragma once

#include "sources/stacks/linux/binary.h"
#include "sources/stacks/linux/registers.h"

enum ring_event_kind {
    RING_SAMPLE,
    RING_MAPPING,
    RING_EXEC,
    RING_TASK_START,
    RING_TASK_END,
    RING_LOSS,
};

/* What it points to is valid until the next is taken. */
struct ring_event {
    enum ring_event_kind kind;
    int64_t time_ns;
    int32_t pid, tid, parent_pid;
    uint32_t ring;
    uint64_t origin; /* the perf event that was opened, which its heirs share */
    bool is_in_kernel, has_capture;
    struct thread_capture capture;
    struct code_region region;
    int64_t lost;
};

struct sample_rings;

struct ring_facts {
    uint32_t count;
    bool sees_kernel;  /* otherwise time in the kernel gives no samples */
    int64_t period_ns; /* of a thread's CPU time, between its samples */
    int64_t fills_in_ns;
};

/* NULL with errno set: ENOMEM for the limit on locked memory. */
struct sample_rings *sample_rings_open(int hz, struct ring_facts *facts);
void sample_rings_close(struct sample_rings *rings);
/* Samples a thread, and the threads and processes that it starts. Returns 0, or an errno. */
int sample_rings_follow(struct sample_rings *rings, int32_t tid);
/* Takes the earliest event of all the rings. False if there is none up to `until_ns`. */
bool sample_rings_next(struct sample_rings *rings, int64_t until_ns, struct ring_event *event);
