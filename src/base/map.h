/* A hash map from 64-bit keys to pointers that are not NULL. One that is all zeros is empty. */
#pragma once

#include "base/common.h"

struct map_slot {
    uint64_t key;
    void *value;
};

struct map {
    struct map_slot *slots;
    size_t count, capacity;
};

void *map_get(const struct map *map, uint64_t key);
/* Adds or replaces. False when out of memory. */
bool map_put(struct map *map, uint64_t key, void *value);
/* Returns the value that was there, or NULL. */
void *map_remove(struct map *map, uint64_t key);
/* Frees the table, not the values, and leaves the map empty. */
void map_free(struct map *map);

/* The next value from `*position` on, or NULL. Start at 0, and do not change the map meanwhile. */
void *map_next(const struct map *map, size_t *position);

#define MAP_FOR_EACH(variable, map)                                                                \
    for (size_t variable##_position = 0; ((variable) = map_next((map), &variable##_position));)
