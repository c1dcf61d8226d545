/* How libinferspy uses the hook in its own process: it loads it, and lends it a channel. */
#pragma once

#include "hook/channel.h"

#define LODGE_FUNCTION "inferspy_hook_lodge"

/* From now on the hook writes to `channel`, or for NULL to nowhere. A channel must never be freed,
 * as a thread may still be writing. False if the hook has a collector outside, or cannot work.
 * Calls must not overlap. `ns_per_cycle` is for Windows. */
typedef bool lodge_function(struct channel *channel, double ns_per_cycle);
