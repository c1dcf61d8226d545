#include "analysis/shapes.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define SHAPES_IN_ALL 4096
/* A full table makes room only this seldom, so that ever new shapes cost little. */
#define REFUSALS_BEFORE_FOLDING 4096

static int commonest_first(const void *left, const void *right)
{
    const struct shape *a = *(struct shape *const *)left, *b = *(struct shape *const *)right;
    if (a->latency_ns.count != b->latency_ns.count)
        return a->latency_ns.count > b->latency_ns.count ? -1 : 1;
    if (a->latency_ns.sum != b->latency_ns.sum)
        return a->latency_ns.sum > b->latency_ns.sum ? -1 : 1;
    return strcmp(a->inputs, b->inputs);
}

void shapes_sort(struct shapes *shapes)
{
    if (shapes->kept.count)
        qsort(shapes->kept.items, shapes->kept.count, sizeof(struct shape *), commonest_first);
}

static void remove_last(struct shapes *shapes, size_t *in_use)
{
    struct shape *shape = shapes->kept.items[--shapes->kept.count];
    map_remove(&shapes->by_key, shape->key);
    histogram_free(&shape->latency_ns);
    free(shape);
    memset((void *)shapes->recent, 0, sizeof shapes->recent);
    --*in_use;
}

static bool fold_rarest_half(struct shapes *shapes, size_t *in_use)
{
    shapes_sort(shapes);
    for (size_t left = shapes->kept.count / 2; left; left--) {
        const struct shape *rarest = shapes->kept.items[shapes->kept.count - 1];
        if (!histogram_merge(&shapes->other_ns, &rarest->latency_ns))
            return false;
        remove_last(shapes, in_use);
    }
    return true;
}

static struct shape *add_shape(struct shapes *shapes, const char *inputs, uint64_t key)
{
    size_t size = strlen(inputs) + 1;
    struct shape *shape = calloc(1, sizeof *shape + size);
    if (!shape || !ARRAY_RESERVE(shapes->kept, shapes->kept.count + 1) ||
        !map_put(&shapes->by_key, key, shape)) {
        free(shape);
        return NULL;
    }
    shape->key = key;
    memcpy(shape->inputs, inputs, size);
    shapes->kept.items[shapes->kept.count++] = shape;
    return shape;
}

bool shapes_tally(struct shapes *shapes, const char *inputs, int64_t latency_ns, size_t *in_use)
{
    /* The runs of one record share their texts, so an address is a good guess at the shape. */
    uint64_t hash = (uintptr_t)inputs * UINT64_C(0x9E3779B97F4A7C15);
    struct shape **recent = &shapes->recent[hash >> (64 - SHAPES_RECENT_BITS)];
    if (*recent && strcmp((*recent)->inputs, inputs) == 0)
        return histogram_add(&(*recent)->latency_ns, latency_ns);

    uint64_t key = text_hash(0, inputs);
    struct shape *shape = map_get(&shapes->by_key, key);
    if (shape && strcmp(shape->inputs, inputs) != 0)
        return histogram_add(&shapes->other_ns, latency_ns);
    if (!shape) {
        bool full = shapes->kept.count >= SHAPES_A_MODEL ||
                    (*in_use >= SHAPES_IN_ALL && shapes->kept.count > 0);
        if (full) {
            return histogram_add(&shapes->other_ns, latency_ns) &&
                   (++shapes->refused % REFUSALS_BEFORE_FOLDING ||
                    fold_rarest_half(shapes, in_use));
        }
        shape = add_shape(shapes, inputs, key);
        if (!shape)
            return false;
        ++*in_use;
    }
    *recent = shape;
    return histogram_add(&shape->latency_ns, latency_ns);
}

void shapes_free(struct shapes *shapes, size_t *in_use)
{
    while (shapes->kept.count)
        remove_last(shapes, in_use);
    free(shapes->kept.items);
    map_free(&shapes->by_key);
    histogram_free(&shapes->other_ns);
}
