/* Samples stacks on demand, on a thread that exists only from the first request on. */
#pragma once

#include "sources/source.h"

#define STACKS_DEFAULT_HZ 100
#define STACKS_MAX_HZ 1000
#define STACKS_DEFAULT_NS (30 * NS_PER_S)
/* What the recording calls native stacks, where it says that they are unavailable. */
#define STACKS_WHAT "native stacks"

/* Sets the context's `stacks`. */
extern const struct source stacks_source;

/* Any thread may call these, from the first `watch` until the last tick. */

/* Samples until `until_ns`, which may be OS_FOREVER. If it is sampling already, only the end moves.
 * Waits for the backends to start. False, with the cause and its fix, if no native one did: a
 * Python one may be running all the same. */
bool stacks_start(struct stacks_sampler *sampler, int hz, int64_t until_ns, struct error *error);
/* When the sampling ends; 0 if there is none. */
int64_t stacks_until_ns(struct stacks_sampler *sampler);
