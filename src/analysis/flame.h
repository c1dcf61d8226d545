/* A profile's samples summed by stack, in the order in which a flame graph is drawn. */
#pragma once

#include "analysis/stack_profile.h"

/* Above a stack there may be its language and its thread. */
#define FLAME_MAX_DEPTH (STACK_MAX_FRAMES + 2)

struct flame_frame {
    struct stack_function function;
    uint32_t depth;                /* 1 for the outermost */
    int64_t self_samples, samples; /* ending here, and passing through too */
    double self_ns, total_ns;
    double start_ns; /* the time of all that is to its left */
};

/* Each frame is followed by its callees, in the order of their names. */
struct flame {
    ARRAY(struct flame_frame) frames;
    int64_t samples;
    double total_ns;
};

/* The roots are the languages if there are two, and next the threads if `by_thread`. False when
 * out of memory. The caller frees `frames.items`, whose text is the profile's. */
bool flame_build(struct flame *flame, struct stack_profile *profile, bool by_thread);
