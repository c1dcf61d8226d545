/* Finds the live image that holds an address. One that is all zeros is empty. */
#pragma once

#include "base/map.h"
#include "timeline/decoder.h"

struct image_index {
    struct map by_pid;
};

/* Both take the entry of an image, and use its `user`. False when out of memory. */
bool image_index_define(struct image_index *index, struct entry *entry);
void image_index_retire(struct image_index *index, struct entry *entry);
/* Looks in the process, then in the kernel. NULL if neither has it. */
const struct image_definition *image_index_find(const struct image_index *index, int64_t pid,
                                                uint64_t address, int64_t time_ns);
void image_index_free(struct image_index *index);
