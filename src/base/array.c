#include "base/array.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define LARGE_BYTES ((size_t)64 * 1024)
#define SPARSE_ONE_IN 8

void array_trim(void *items_address, size_t *capacity, size_t count, size_t item_size)
{
    if (*capacity * item_size <= LARGE_BYTES || count > *capacity / SPARSE_ONE_IN)
        return;
    void *items, *smaller = NULL;
    memcpy(&items, items_address, sizeof items);
    if (!count)
        free(items);
    else if (!(smaller = realloc(items, 2 * count * item_size)))
        return;
    memcpy(items_address, &smaller, sizeof smaller);
    *capacity = 2 * count;
}

bool array_grow(void *items_address, size_t *capacity, size_t wanted, size_t item_size)
{
    if (wanted > SIZE_MAX / 2 / item_size)
        return false;
    size_t grown = *capacity ? *capacity * 2 : 8;
    if (grown < wanted)
        grown = wanted;
    void *items;
    memcpy(&items, items_address, sizeof items);
    items = memory_resize(items, grown * item_size);
    if (!items)
        return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = grown;
    return true;
}
