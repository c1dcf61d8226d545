#include "analysis/floors.h"

#include <math.h>
#include <stdlib.h>

#include "base/sort.h"

/* A stretch starts at about 17 ms. */
#define FIRST_WIDTH_BITS 24
#define PARTS 6
/* A part that rose by less than this share of the median part stood still. */
#define LEAST_RISE 0.2

static void lower(struct sample *lowest, struct sample sample)
{
    if (sample.time_ns && (!lowest->time_ns || sample.value < lowest->value))
        *lowest = sample;
}

static void widen(struct floors *floors)
{
    for (size_t i = 1; i < FLOOR_STRETCHES; i++) {
        lower(&floors->lowest[i / 2], floors->lowest[i]);
        floors->lowest[i] = (struct sample){0};
    }
    floors->doublings++;
}

void floors_add(struct floors *floors, struct sample sample)
{
    if (!floors->origin_ns)
        floors->origin_ns = sample.time_ns;
    int64_t age_ns = sample.time_ns - floors->origin_ns;
    if (age_ns < 0 || sample.value < 0)
        return;
    while (age_ns >> (FIRST_WIDTH_BITS + floors->doublings) >= FLOOR_STRETCHES)
        widen(floors);
    lower(&floors->lowest[age_ns >> (FIRST_WIDTH_BITS + floors->doublings)], sample);
}

struct climb floors_climb(const struct floors *floors, int64_t from_ns, int64_t to_ns)
{
    struct sample read[FLOOR_STRETCHES], parts[PARTS] = {0};
    size_t count = 0;
    for (size_t i = 0; i < FLOOR_STRETCHES; i++) {
        struct sample lowest = floors->lowest[i];
        if (lowest.time_ns && lowest.time_ns >= from_ns && lowest.time_ns <= to_ns)
            read[count++] = lowest;
    }
    if (count < PARTS)
        return (struct climb){NAN, NAN, NAN, 0};
    for (size_t i = 0; i < count; i++)
        lower(&parts[i * PARTS / count], read[i]);

    double rises[PARTS - 1];
    for (size_t i = 0; i < COUNT_OF(rises); i++)
        rises[i] = (double)(parts[i + 1].value - parts[i].value);
    sort_doubles(rises, COUNT_OF(rises));
    double median = rises[COUNT_OF(rises) / 2];
    struct sample first = parts[0], last = parts[PARTS - 1];
    struct climb climb = {.amount = (double)(last.value - first.value),
                          .duration_ns = (double)(last.time_ns - first.time_ns),
                          .top = (double)last.value};
    if (median > 0 && rises[0] >= LEAST_RISE * median)
        climb.steady_amount = fmin(median * (PARTS - 1), climb.amount);
    return climb;
}
