/* A series of numbers, stored as what each adds to a prediction from those before it. */
#pragma once

#include "base/buffer.h"

/* Any values come back exactly. The count is not stored. */
void column_write(struct buffer *out, const int64_t *values, size_t count);
/* Fills in all of `values`, also when the cursor fails. */
void column_read(struct cursor *in, int64_t *values, size_t count);

/* The format's arithmetic wraps round. */
static inline int64_t wrapping_add(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline int64_t wrapping_subtract(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

static inline int64_t wrapping_multiply(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a * (uint64_t)b);
}
