/* Growable arrays. One that is all zeros is empty; `free(array.items)` releases it. */
#pragma once

#include "base/common.h"

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Makes room for `wanted` items in all. False when out of memory, with the array as it was. */
#define ARRAY_RESERVE(array, wanted)                                                               \
    ((wanted) <= (array).capacity ||                                                               \
     array_grow(&(array).items, &(array).capacity, (wanted), sizeof *(array).items))

/* Appends a value; false when out of memory. */
#define ARRAY_PUSH(array, ...)                                                                     \
    (ARRAY_RESERVE(array, (array).count + 1)                                                       \
         ? ((array).items[(array).count++] = (__VA_ARGS__), true)                                  \
         : false)

/* Removes an item by moving the last one into its place. */
#define ARRAY_SWAP_REMOVE(array, index) ((array).items[index] = (array).items[--(array).count])

/* Gives back the room of a large array that is mostly empty, so that no burst is kept. */
#define ARRAY_TRIM(array)                                                                          \
    array_trim(&(array).items, &(array).capacity, (array).count, sizeof *(array).items)

/* Empties an array, and trims it. */
#define ARRAY_EMPTY(array) ((array).count = 0, ARRAY_TRIM(array))

void array_trim(void *items_address, size_t *capacity, size_t count, size_t item_size);
bool array_grow(void *items_address, size_t *capacity, size_t wanted, size_t item_size);
