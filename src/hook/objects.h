/*
 * What the hook knows about the runtime's objects, by their address. It takes no lock, so it is
 * safe across fork. As with the objects themselves, no thread may use one that another removes.
 */
#pragma once

#include <stdatomic.h>

#include "base/common.h"

#define OBJECT_BUCKET_BITS 8

/* One that is all zeros is empty. */
struct object_table {
    struct object_entry *_Atomic buckets[1 << OBJECT_BUCKET_BITS];
};

void *objects_find(struct object_table *table, const void *address);
/* For an address that is not in the table. False when out of memory. */
bool objects_add(struct object_table *table, const void *address, void *value);
/* Returns the value that was there, or NULL. */
void *objects_remove(struct object_table *table, const void *address);
/* Finds the value, or adds a copy of `initial`, which the remover frees. NULL if out of memory. */
void *objects_find_or_add(struct object_table *table, const void *address, const void *initial,
                          size_t size);

/* Zeroed memory, or NULL. It leaves errno alone. */
void *objects_allocate(size_t size);
