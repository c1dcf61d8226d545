#include "hook/objects.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Entries are emptied and used again but never freed, so a reader can always follow `next`. */
struct object_entry {
    const void *_Atomic address;
    void *_Atomic value;
    struct object_entry *next;
};

void *objects_allocate(size_t size)
{
    int saved_errno = errno;
    void *memory = calloc(1, size);
    errno = saved_errno;
    return memory;
}

static struct object_entry *_Atomic *bucket_of(struct object_table *table, const void *address)
{
    uint64_t mixed = (uint64_t)(uintptr_t)address * UINT64_C(0x9E3779B97F4A7C15);
    return &table->buckets[mixed >> (64 - OBJECT_BUCKET_BITS)];
}

static struct object_entry *entry_of(struct object_table *table, const void *address)
{
    struct object_entry *entry = address ? *bucket_of(table, address) : NULL;
    while (entry && entry->address != address)
        entry = entry->next;
    return entry;
}

void *objects_find(struct object_table *table, const void *address)
{
    struct object_entry *entry = entry_of(table, address);
    return entry ? entry->value : NULL;
}

bool objects_add(struct object_table *table, const void *address, void *value)
{
    if (!address)
        return false;
    struct object_entry *_Atomic *bucket = bucket_of(table, address);
    for (struct object_entry *entry = *bucket; entry; entry = entry->next) {
        const void *empty = NULL;
        if (atomic_compare_exchange_strong(&entry->address, &empty, address)) {
            entry->value = value;
            return true;
        }
    }
    struct object_entry *entry = objects_allocate(sizeof *entry);
    if (!entry)
        return false;
    entry->address = address;
    entry->value = value;
    entry->next = *bucket;
    while (!atomic_compare_exchange_weak(bucket, &entry->next, entry)) {
    }
    return true;
}

void *objects_remove(struct object_table *table, const void *address)
{
    struct object_entry *entry = entry_of(table, address);
    if (!entry)
        return NULL;
    void *value = atomic_exchange(&entry->value, NULL);
    entry->address = NULL;
    return value;
}

void *objects_find_or_add(struct object_table *table, const void *address, const void *initial,
                          size_t size)
{
    void *value = objects_find(table, address);
    if (value)
        return value;
    value = objects_allocate(size);
    if (!value)
        return NULL;
    if (initial)
        memcpy(value, initial, size);
    if (objects_add(table, address, value))
        return value;
    free(value);
    return NULL;
}
