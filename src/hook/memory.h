/*
 * Tells the collector how much the process has allocated. A reading can be slow, so none is made
 * within a span's times, and each sort of reading has a budget.
 */
#pragma once

#include "hook/channel.h"
#include "hook/shapes.h"

#define MEMORY_SHAPES_KEPT 64

/* What a session has run lately. Threads may race over it, which costs a reading at worst. */
struct memory_history {
    _Atomic uint32_t runs;
    _Atomic uint32_t shapes[MEMORY_SHAPES_KEPT]; /* a hash, with a count in its lowest bits */
};

/* Both return whether memory_after() is to follow, with the same key. */
bool memory_before_creation(uint64_t session);
bool memory_before_run(uint64_t key, uint64_t session, struct memory_history *history,
                       const struct shapes *shapes);
void memory_after(uint64_t key);
/* After any other run: makes a reading if one is due. */
void memory_between_runs(int64_t now_ns);
