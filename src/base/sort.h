/* Sorting plain numbers, and searching what is sorted. */
#pragma once

#include "base/common.h"

/* Lowest first. None may be NAN. */
void sort_doubles(double *values, size_t count);

/* How many items of an ARRAY, which is sorted by its uint64_t `field`, have at most `key` there. */
#define SORTED_COUNT_UP_TO(array, field, key)                                                      \
    ((array).count                                                                                 \
         ? sorted_count_up_to(&(array).items->field, (array).count, sizeof *(array).items, (key))  \
         : 0)

size_t sorted_count_up_to(const uint64_t *first, size_t count, size_t stride, uint64_t key);
