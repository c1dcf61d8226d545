/* The code that one process has mapped, and unwinding through it. */
#pragma once

#include "sources/stacks/linux/binary.h"
#include "sources/stacks/linux/registers.h"
#include "timeline/records.h"

struct address_space;

/* It starts empty, and keeps its files in `binaries`. NULL when out of memory. */
struct address_space *address_space_create(int32_t pid, struct map *binaries);
void address_space_destroy(struct address_space *space);

/* Replaces whatever the region overlaps. */
void address_space_map(struct address_space *space, const struct code_region *region);
/* Adds what /proc lists now. */
void address_space_read(struct address_space *space);
void address_space_clear(struct address_space *space);
/* Makes it the same as a parent's, after a fork. */
void address_space_copy(struct address_space *space, const struct address_space *parent);

/* Fills in at least 1 frame, innermost first, and returns their count. `capacity` is at least 2.
 * Their text is valid until the binaries are swept. */
size_t address_space_unwind(struct address_space *space, const struct thread_capture *capture,
                            struct stack_frame *frames, size_t capacity);
