/* malloc, calloc and realloc, with their failures counted. For code that carries on without what it
 * could not allocate, so that its caller can tell. free() releases the memory. */
#pragma once

#include "base/common.h"

void *memory_allocate(size_t size);
void *memory_zeroed(size_t count, size_t size);
void *memory_resize(void *memory, size_t size);

/* How many of those have failed, on any thread. */
uint64_t memory_shortages(void);
