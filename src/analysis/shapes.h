/* A model's latency for each shape of its inputs. Only the commonest shapes are kept apart. */
#pragma once

#include "base/array.h"
#include "base/histogram.h"
#include "base/map.h"

#define SHAPES_A_MODEL 512
#define SHAPES_RECENT_BITS 4

struct shape {
    struct histogram latency_ns;
    uint64_t key;
    char inputs[];
};

/* One that is all zeros is empty. */
struct shapes {
    ARRAY(struct shape *) kept;
    /* Runs that are in no kept shape. If there are any, a kept shape may lack its early runs. */
    struct histogram other_ns;
    struct map by_key;
    struct shape *recent[1 << SHAPES_RECENT_BITS];
    int64_t refused;
};

/* `in_use` counts the shapes of all models, which share one limit. False when out of memory. */
bool shapes_tally(struct shapes *shapes, const char *inputs, int64_t latency_ns, size_t *in_use);
/* Puts the commonest first. */
void shapes_sort(struct shapes *shapes);
void shapes_free(struct shapes *shapes, size_t *in_use);
