/* Cheap random numbers, for ids and for jitter: SplitMix64, whose state is seeded by os_random().
 */
#pragma once

#include "base/common.h"

static inline uint64_t chance_bits(uint64_t *state)
{
    uint64_t bits = *state += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94D049BB133111EB);
    return bits ^ (bits >> 31);
}

/* From 0 up to, but not including, 1. */
static inline double chance_share(uint64_t *state)
{
    return (double)(chance_bits(state) >> 11) * 0x1p-53;
}
