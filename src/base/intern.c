#include "base/intern.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct interned {
    struct interned *same_hash;
    size_t size;
    uint32_t number;
    char bytes[];
};

/* Eight bytes at a step, since the names of C++ functions are long. */
static uint64_t hash_of(const uint8_t *bytes, size_t size)
{
    uint64_t hash = size;
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word = 0;
        if (size - at >= sizeof word)
            memcpy(&word, bytes + at, sizeof word);
        else
            memcpy(&word, bytes + at, size - at);
        hash = (hash ^ word) * UINT64_C(0x9E3779B97F4A7C15);
        hash ^= hash >> 29;
    }
    return hash;
}

static uint32_t find_among(const struct interned *value, const void *bytes, size_t size)
{
    while (value && (value->size != size || memcmp(value->bytes, bytes, size) != 0))
        value = value->same_hash;
    return value ? value->number : INTERN_NONE;
}

uint32_t intern_find(const struct intern_table *table, const void *bytes, size_t size)
{
    return find_among(map_get(&table->by_hash, hash_of(bytes, size)), bytes, size);
}

uint32_t intern_add(struct intern_table *table, const void *bytes, size_t size)
{
    uint64_t hash = hash_of(bytes, size);
    struct interned *first = map_get(&table->by_hash, hash);
    uint32_t number = find_among(first, bytes, size);
    if (number != INTERN_NONE)
        return number;
    struct interned *value = memory_allocate(sizeof *value + size + 1);
    if (!value || !ARRAY_RESERVE(table->list, table->list.count + 1) ||
        !map_put(&table->by_hash, hash, value)) {
        free(value);
        return INTERN_NONE;
    }
    value->same_hash = first;
    value->size = size;
    value->number = (uint32_t)table->list.count;
    memcpy(value->bytes, bytes, size);
    value->bytes[size] = '\0';
    table->list.items[table->list.count++] = value;
    table->bytes += size;
    return value->number;
}

const char *intern_value(const struct intern_table *table, uint32_t number)
{
    return table->list.items[number]->bytes;
}

void intern_free(struct intern_table *table)
{
    for (size_t i = 0; i < table->list.count; i++)
        free(table->list.items[i]);
    free(table->list.items);
    map_free(&table->by_hash);
    *table = (struct intern_table){0};
}
