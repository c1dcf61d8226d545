/* How much of malloc's heap is in use. */
#include <errno.h>

#include "hook/linux/linux.h"

#define ABSENT 1

/* glibc's struct mallinfo2. It is looked up, since the hook also loads where there is none. */
struct heap_totals {
    size_t arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost;
};

/* Where another allocator has taken malloc's place, glibc's totals say nothing. */
static uintptr_t find_totals(void)
{
    uintptr_t totals = platform_find_symbol("mallinfo2");
    struct image of_totals, of_malloc;
    bool belong_together = totals && image_containing(totals, &of_totals) &&
                           image_containing(platform_find_symbol("malloc"), &of_malloc) &&
                           of_totals.segments == of_malloc.segments;
    return belong_together ? totals : ABSENT;
}

int64_t platform_allocated_bytes(void)
{
    static _Atomic uintptr_t function;
    if (!function)
        function = find_totals();
    if (function == ABSENT)
        return UNKNOWN;
    int saved_errno = errno;
    struct heap_totals totals = ((struct heap_totals(*)(void))function)();
    errno = saved_errno;
    size_t bytes = totals.uordblks + totals.hblkhd;
    return bytes ? (int64_t)bytes : UNKNOWN; /* a sanitizer's stand-in gives zeros */
}
