#include "analysis/measure.h"

#include <math.h>

/* A counter that moves in steps is off by up to one step, so a window of 20 is within 5%. */
#define STEPS_IN_WINDOW 20
#define FEWEST_STEPS_FOR_A_RATE 4
/* Shorter windows would show the jitter between reading a value and reading the clock. */
#define SHORTEST_WINDOW_NS (9 * NS_PER_MS)
/* Neighbours further apart than two readings and this have a gap between them. */
#define LATENESS_NS (400 * NS_PER_MS)
#define LONGEST_PERIOD_NS (3600 * NS_PER_S)

double measure_total(const struct measure *measure)
{
    return measure->known ? measure->total : NAN;
}

double measure_last(const struct measure *measure)
{
    return measure->known ? measure->last : NAN;
}

struct spread measure_spread(const struct measure *measure, double scale)
{
    if (measure->covered_ns < FEWEST_STEPS_FOR_A_RATE * measure->step_ns)
        return (struct spread){NAN, NAN, NAN};
    double mean = measure->covered_ns > 0 ? measure->total / measure->covered_ns
                  : measure->has_extremes ? measure->last
                                          : NAN;
    if (!measure->has_extremes)
        return (struct spread){mean * scale, mean * scale, mean * scale};
    return (struct spread){fmin(measure->min, mean) * scale, mean * scale,
                           fmax(measure->max, mean) * scale};
}

struct spread spread_capped(struct spread spread, double limit)
{
    if (isnan(spread.mean))
        return spread;
    return (struct spread){fmin(spread.min, limit), fmin(spread.mean, limit),
                           fmin(spread.max, limit)};
}

static int64_t clamp_period(int64_t period_ns)
{
    return min_i64(max_i64(period_ns, 0), LONGEST_PERIOD_NS);
}

void series_describe(struct series *series, const struct track_definition *track)
{
    series->is_counter = track->kind == TRACK_COUNTER;
    series->resolution_ns = clamp_period(track->resolution_ns);
    series->step_ns = clamp_period(track->step_ns);
    series->shortest_window_ns = max_i64(STEPS_IN_WINDOW * series->step_ns, SHORTEST_WINDOW_NS);
}

static void observe(struct measure *measure, double value)
{
    if (!measure->has_extremes || value < measure->min)
        measure->min = value;
    if (!measure->has_extremes || value > measure->max)
        measure->max = value;
    measure->last = value;
    measure->known = measure->has_extremes = true;
}

static void cover(struct measure *measure, const struct range *range, int64_t from_ns,
                  int64_t to_ns, double mean)
{
    measure->covered_ns += (double)(to_ns - from_ns);
    if (measure->trend)
        trend_add_stretch(measure->trend, from_ns - range->from_ns, to_ns - range->from_ns, mean);
}

bool series_is_overdue(const struct series *series, int64_t time_ns)
{
    return time_ns - series->previous.time_ns > 2 * series->resolution_ns + LATENESS_NS;
}

/* True if a straight line from the previous sample to `next` would be made up. */
static bool is_gap(const struct series *series, const struct range *range, struct sample next)
{
    struct sample previous = series->previous;
    if (!series_is_overdue(series, next.time_ns))
        return false;
    bool chunks_missing = previous.time_ns < range->gap_at_ns && range->gap_at_ns < next.time_ns;
    if (next.value == previous.value)
        return chunks_missing && !series->is_counter;
    return chunks_missing || series->resolution_ns > 0;
}

static void step_counter(struct series *series, const struct range *range, struct sample next)
{
    struct measure *measure = series->measure;
    struct sample previous = series->previous;
    int64_t from_ns = max_i64(previous.time_ns, range->from_ns);
    int64_t to_ns = min_i64(next.time_ns, range->to_ns);
    int64_t length_ns = next.time_ns - previous.time_ns;
    bool whole = to_ns - from_ns == length_ns;
    if (!whole && to_ns <= from_ns)
        return;

    measure->step_ns = (double)series->step_ns;
    double growth = (double)(next.value - previous.value);
    if (growth < 0 || is_gap(series, range, next)) {
        series->window_growth = series->window_ns = 0;
        /* Across a gap the growth is known, but not when it came. */
        if (growth >= 0 && whole) {
            measure->total += growth;
            measure->covered_ns += (double)length_ns;
            measure->known = true;
        }
        return;
    }
    if (!whole)
        growth *= (double)(to_ns - from_ns) / (double)length_ns;
    measure->total += growth;
    measure->known = true;
    if (length_ns)
        cover(measure, range, from_ns, to_ns, growth / (double)(to_ns - from_ns));

    series->window_growth += growth;
    series->window_ns += (double)(to_ns - from_ns);
    if (series->window_ns >= (double)series->shortest_window_ns) {
        observe(measure, series->window_growth / series->window_ns);
        series->window_growth = series->window_ns = 0;
    }
}

static void step_gauge(struct series *series, const struct range *range, struct sample next)
{
    struct sample previous = series->previous;
    int64_t from_ns = max_i64(previous.time_ns, range->from_ns);
    int64_t to_ns = min_i64(next.time_ns, range->to_ns);
    if (to_ns <= from_ns || is_gap(series, range, next))
        return;
    double slope =
        (double)(next.value - previous.value) / (double)(next.time_ns - previous.time_ns);
    double first = (double)previous.value + slope * (double)(from_ns - previous.time_ns);
    double last = (double)next.value - slope * (double)(next.time_ns - to_ns);
    observe(series->measure, first);
    observe(series->measure, last);
    series->measure->total += (first + last) / 2 * (double)(to_ns - from_ns);
    cover(series->measure, range, from_ns, to_ns, (first + last) / 2);
}

static void step(struct series *series, const struct range *range, struct sample next)
{
    if (series->is_counter)
        step_counter(series, range, next);
    else
        step_gauge(series, range, next);
}

void series_add(struct series *series, const struct range *range, const struct sample *samples,
                size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct sample next = samples[i];
        if (next.value < 0 || (series->has_previous && next.time_ns < series->previous.time_ns))
            continue;
        if (series->has_previous)
            step(series, range, next);
        if (!series->is_counter && range_holds(range, next.time_ns))
            observe(series->measure, (double)next.value);
        series->previous = next;
        series->has_previous = true;
    }
}

void series_end(struct series *series, const struct range *range, int64_t time_ns)
{
    if (!series->has_previous)
        return;
    if (time_ns == UNKNOWN) {
        /* It may have ended, or moved on, in a chunk that was lost. */
        if (series->previous.time_ns < range->gap_at_ns)
            return;
        time_ns = range->end_ns;
    }
    /* It stood still only if readings were due and none was stored. Otherwise a gauge's last
     * reading serves just for a range that has no other. */
    struct sample last = series->previous;
    if (series_is_overdue(series, time_ns))
        step(series, range, (struct sample){time_ns, last.value});
    else if (!series->is_counter && !series->measure->known && last.time_ns < range->from_ns &&
             range->from_ns < time_ns)
        observe(series->measure, (double)last.value);
}
