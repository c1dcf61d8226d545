/* One CPU's perf ring of context switches, forks, exits and renames, read as activity. */
#pragma once

#include "sources/source.h"

/* As the tid of a ring that stays empty until it is told to follow a thread. */
#define SWITCH_RING_NOBODY 0

struct switch_ring {
    int descriptor, cpu;
    void *mapping;
    size_t mapping_bytes;
    int64_t latest_ns; /* of the last record read */
    uint64_t seen_head;
    bool was_off_cpu; /* the last record before `seen_head` took a thread off this CPU */
};

/* Follows the thread, and all that it starts, on one CPU. False with errno set. */
bool switch_ring_open(struct switch_ring *ring, int32_t tid, int cpu, size_t data_pages);
/* Follows one more thread into the ring, until the descriptor is closed. -1 with errno set. */
int switch_ring_follow(const struct switch_ring *ring, int32_t tid);
void switch_ring_close(struct switch_ring *ring);

/* True when it should not wait for the next regular drain. Makes no system call. */
bool switch_ring_is_filling(const struct switch_ring *ring);
/* True if no followed thread has been on this CPU since the previous call. */
bool switch_ring_stood_still(struct switch_ring *ring);
void switch_ring_drain(struct switch_ring *ring, struct source_context *context);
