#include "analysis/tally.h"

#include <math.h>
#include <string.h>

bool tally_add(struct tally *tally, const struct series *series, struct sample next)
{
    struct sample previous = series->previous;
    size_t count = tally->intervals.count;
    if (!series->has_previous || next.value < 0 || next.time_ns <= previous.time_ns ||
        (count && tally->intervals.items[count - 1].end_ns > previous.time_ns))
        return true;
    double seconds = (double)(next.time_ns - previous.time_ns) / NS_PER_S;
    double amount = series->is_counter
                        ? (double)(next.value - previous.value)
                        : ((double)next.value + (double)previous.value) / 2 * seconds;
    if (amount < 0 || (next.value != previous.value && series_is_overdue(series, next.time_ns)))
        return true;
    return ARRAY_PUSH(tally->intervals, (struct interval){previous.time_ns, next.time_ns, amount});
}

size_t tally_after(const struct tally *tally, int64_t time_ns)
{
    const struct interval *intervals = tally->intervals.items;
    size_t low = 0, count = tally->intervals.count;
    /* In this form the search needs no branch. */
    for (; count > 1; count -= count / 2)
        low += intervals[low + count / 2].end_ns <= time_ns ? count / 2 : 0;
    return low + (count && intervals[low].end_ns <= time_ns);
}

double tally_during(const struct tally *tally, const struct interval *stretch)
{
    double amount = 0, known_ns = 0;
    for (size_t i = tally_after(tally, stretch->start_ns); i < tally->intervals.count; i++) {
        const struct interval *interval = &tally->intervals.items[i];
        if (interval->start_ns >= stretch->end_ns)
            break;
        double common_ns = overlap_ns(interval, stretch->start_ns, stretch->end_ns);
        amount += interval->amount * common_ns / (double)(interval->end_ns - interval->start_ns);
        known_ns += common_ns;
    }
    return known_ns > 0 ? amount * (double)(stretch->end_ns - stretch->start_ns) / known_ns : NAN;
}

void tally_forget(struct tally *tally, int64_t time_ns)
{
    size_t old = tally_after(tally, time_ns);
    if (!old)
        return;
    tally->intervals.count -= old;
    memmove(tally->intervals.items, tally->intervals.items + old,
            tally->intervals.count * sizeof(struct interval));
}
