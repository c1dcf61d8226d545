#include "base/map.h"

#include <stdlib.h>

#include "base/memory.h"

static size_t home_of(const struct map *map, uint64_t key)
{
    key = (key ^ (key >> 32)) * UINT64_C(0x9E3779B97F4A7C15);
    return (size_t)(key >> 32) & (map->capacity - 1);
}

/* The slot that holds `key`, or the empty one where it would go. */
static struct map_slot *slot_of(const struct map *map, uint64_t key)
{
    size_t at = home_of(map, key);
    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

static bool grow(struct map *map)
{
    struct map grown = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 8};
    grown.slots = memory_zeroed(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *slot_of(&grown, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = grown;
    return true;
}

void *map_get(const struct map *map, uint64_t key)
{
    return map->count ? slot_of(map, key)->value : NULL;
}

bool map_put(struct map *map, uint64_t key, void *value)
{
    if ((map->count + 1) * 2 > map->capacity && !grow(map))
        return false;
    struct map_slot *slot = slot_of(map, key);
    map->count += !slot->value;
    *slot = (struct map_slot){key, value};
    return true;
}

void *map_remove(struct map *map, uint64_t key)
{
    struct map_slot *slot = map->count ? slot_of(map, key) : NULL;
    void *value = slot ? slot->value : NULL;
    if (!value)
        return NULL;
    /* Later entries of the probe sequence move back, so that no tombstones pile up. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(slot - map->slots);
    for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        if (((at - home_of(map, map->slots[at].key)) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].value = NULL;
    map->count--;
    return value;
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}

void *map_next(const struct map *map, size_t *position)
{
    while (*position < map->capacity) {
        void *value = map->slots[(*position)++].value;
        if (value)
            return value;
    }
    return NULL;
}
