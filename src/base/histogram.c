#include "base/histogram.h"

#include <math.h>
#include <stdlib.h>

/* Page 0 counts each value below PAGE_SLOTS. Each later page splits one power of two evenly. */
#define PAGE_BITS 6
#define PAGE_SLOTS (1 << PAGE_BITS)

static int64_t *page_at(struct histogram *histogram, int page)
{
    if (!histogram->pages[page])
        histogram->pages[page] = calloc(PAGE_SLOTS, sizeof(int64_t));
    return histogram->pages[page];
}

static void take_in(struct histogram *histogram, int64_t count, int64_t min, int64_t max,
                    double sum)
{
    if (min < histogram->min || !histogram->count)
        histogram->min = min;
    if (max > histogram->max)
        histogram->max = max;
    histogram->count += count;
    histogram->sum += sum;
}

/* A report calls it six times for each inference, so finding the slot takes no branch. */
inline bool histogram_add(struct histogram *histogram, int64_t value)
{
    value = max_i64(value, 0);
    int page = 64 - PAGE_BITS - __builtin_clzll((uint64_t)value | PAGE_SLOTS / 2);
    int shift = page - (page > 0);
    int64_t *slots = page_at(histogram, page);
    if (!slots)
        return false;
    slots[(value >> shift) & (PAGE_SLOTS - 1)]++;
    take_in(histogram, 1, value, value, (double)value);
    return true;
}

bool histogram_merge(struct histogram *histogram, const struct histogram *other)
{
    for (int page = 0; page < HISTOGRAM_PAGES; page++) {
        if (other->pages[page] && !page_at(histogram, page))
            return false;
    }
    for (int page = 0; page < HISTOGRAM_PAGES; page++) {
        for (int slot = 0; other->pages[page] && slot < PAGE_SLOTS; slot++)
            histogram->pages[page][slot] += other->pages[page][slot];
    }
    if (other->count)
        take_in(histogram, other->count, other->min, other->max, other->sum);
    return true;
}

double histogram_mean(const struct histogram *histogram)
{
    return histogram->count ? histogram->sum / (double)histogram->count : NAN;
}

static double slot_middle(int page, int slot)
{
    if (page == 0)
        return slot;
    double width = ldexp(1, page - 1);
    return (PAGE_SLOTS + slot) * width + (width - 1) / 2;
}

double histogram_percentile(const struct histogram *histogram, double percent)
{
    if (!histogram->count)
        return NAN;
    double min = (double)histogram->min, max = (double)histogram->max;
    int64_t rank = (int64_t)ceil(percent * (double)histogram->count / 100);
    if (rank <= 1)
        return min;
    if (rank >= histogram->count)
        return max;
    for (int page = 0; page < HISTOGRAM_PAGES; page++) {
        for (int slot = 0; histogram->pages[page] && slot < PAGE_SLOTS; slot++) {
            rank -= histogram->pages[page][slot];
            if (rank <= 0)
                return fmin(fmax(slot_middle(page, slot), min), max);
        }
    }
    return max;
}

void histogram_free(struct histogram *histogram)
{
    for (int page = 0; page < HISTOGRAM_PAGES; page++)
        free(histogram->pages[page]);
    *histogram = (struct histogram){0};
}
