/* A distribution of values that are not negative, with percentiles within 0.8%. One that is all
 * zeros is empty. It takes memory only for the powers of two that hold a value. */
#pragma once

#include "base/common.h"

#define HISTOGRAM_PAGES 58

struct histogram {
    int64_t count, min, max;
    double sum;
    int64_t *pages[HISTOGRAM_PAGES];
};

/* A negative value counts as 0. False when out of memory. */
bool histogram_add(struct histogram *histogram, int64_t value);
bool histogram_merge(struct histogram *histogram, const struct histogram *other);

/* Both are NAN for an empty histogram. A percentile is the least value that `percent` of all
 * values do not exceed. */
double histogram_mean(const struct histogram *histogram);
double histogram_percentile(const struct histogram *histogram, double percent);

/* Leaves it empty. */
void histogram_free(struct histogram *histogram);
