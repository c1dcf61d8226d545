/* Linux on x86-64 emulates a probed branch, but single-steps a probed `ret`, at several times the
 * cost. So a run's end is taken at the stack protector's branch, a few instructions earlier. */
#pragma once

#include "formats/ort_sites.h"

/* For each exit of Run, the offset of a branch that every way to it passes last, where the frame
 * pointer is 8 below the entry's stack pointer. 0 where there is no such branch. */
struct quick_exits {
    uint64_t branches[SITE_EXITS_MAX];
};

void quick_exits_find(const uint8_t *file, size_t size, const struct ort_sites *sites,
                      struct quick_exits *exits);
