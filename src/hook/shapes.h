/* The text that names a run's inputs, such as "input_ids[1,128] mask[1,128]". */
#pragma once

#include "base/common.h"

/* These bound what a run costs. Inputs past them are left out, and " ..." says so. */
#define SHAPES_INPUTS_MAX 16
#define SHAPES_TEXT_MAX 1024
#define SHAPE_NAME_MAX 96
#define SHAPE_RANK_MAX 12

struct shape {
    int64_t rank; /* UNKNOWN for what is no tensor; that is written "name[?]" */
    int64_t sizes[SHAPE_RANK_MAX];
};

struct shapes {
    size_t size, count;
    bool cut;
    char text[SHAPES_TEXT_MAX]; /* not terminated */
};

static inline void shapes_clear(struct shapes *shapes)
{
    shapes->size = shapes->count = 0;
    shapes->cut = false;
}

/* False once there is no more room. */
bool shapes_add(struct shapes *shapes, const char *name, const struct shape *shape);

/* The inputs of an I/O binding. One that is all zeros has none. */
struct bound_inputs {
    size_t count;
    struct {
        char name[SHAPE_NAME_MAX + 1];
        struct shape shape;
    } inputs[SHAPES_INPUTS_MAX + 1];
};

/* Adds an input, or replaces the one of that name. */
void bound_inputs_set(struct bound_inputs *bound, const char *name, const struct shape *shape);
/* `bound` may be NULL. */
void bound_inputs_describe(const struct bound_inputs *bound, struct shapes *shapes);
