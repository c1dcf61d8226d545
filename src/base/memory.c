#include "base/memory.h"

#include <stdatomic.h>
#include <stdlib.h>

static _Atomic uint64_t shortages;

static void *counted(void *memory)
{
    if (!memory)
        shortages++;
    return memory;
}

void *memory_allocate(size_t size)
{
    return counted(malloc(size));
}

void *memory_zeroed(size_t count, size_t size)
{
    return counted(calloc(count, size));
}

void *memory_resize(void *memory, size_t size)
{
    return counted(realloc(memory, size));
}

uint64_t memory_shortages(void)
{
    return shortages;
}
