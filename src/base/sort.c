#include "base/sort.h"

#include <stdlib.h>

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

void sort_doubles(double *values, size_t count)
{
    qsort(values, count, sizeof *values, ascending);
}

size_t sorted_count_up_to(const uint64_t *first, size_t count, size_t stride, uint64_t key)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (first[middle * (stride / sizeof *first)] <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
