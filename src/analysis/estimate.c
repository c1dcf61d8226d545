#include "analysis/estimate.h"

#include <math.h>
#include <stdlib.h>

#include "base/sort.h"

#define NORMAL_975 1.96
/* Half the width of a histogram's slot. */
#define PERCENTILE_ERROR 0.008
/* The assumed drift counts as much as this many further recordings. */
#define ASSUMED_RECORDINGS 2
/* With fewer, the pairs' own scatter is too uncertain to go by. */
#define FEWEST_PAIRS 6
/* Three standard deviations of normal noise, in median distances from the median. */
#define BURST_DISTANCES 4.5

/* The 97.5th percentile of Student's t, within 2%. */
static double student_t(double freedom)
{
    return freedom < 2 ? 12.71 : NORMAL_975 + 2.37 / freedom + 4.4 / (freedom * freedom);
}

struct scatter {
    double count, variance, neighbour_covariance;
};

static struct scatter scatter_of(const double *values, size_t count)
{
    struct scatter scatter = {.count = (double)count};
    double mean = 0;
    for (size_t i = 0; i < count; i++)
        mean += values[i] / scatter.count;
    for (size_t i = 0; count > 1 && i < count; i++) {
        double part = (values[i] - mean) / (scatter.count - 1);
        scatter.variance += part * (values[i] - mean);
        scatter.neighbour_covariance += i ? part * (values[i - 1] - mean) : 0;
    }
    return scatter;
}

/* Half the interval of the blocks' mean. Blocks that resemble their neighbours count as fewer. */
static double margin_of_mean(const double *values, size_t count)
{
    struct scatter scatter = scatter_of(values, count);
    if (scatter.variance <= 0)
        return 0;
    double likeness = fmax(scatter.neighbour_covariance / scatter.variance, 0);
    double independent = fmax(scatter.count * (1 - likeness) / (1 + likeness), 2);
    return student_t(scatter.count - 1) * sqrt(scatter.variance / independent);
}

static double median_distance(const double *values, size_t count, double from)
{
    double distances[ESTIMATE_BLOCKS];
    for (size_t i = 0; i < count; i++)
        distances[i] = fabs(values[i] - from);
    sort_doubles(distances, count);
    return distances[count / 2];
}

/* What neighbours share is slow change; the scatter of single runs cancels out. A burst is cut
 * down first: it is already in the recording's own interval, and is no change of level. */
static double wander_of(const double *levels, size_t count)
{
    if (!count)
        return 0;
    double logarithms[ESTIMATE_BLOCKS], middle = median_distance(levels, count, 0);
    for (size_t i = 0; i < count; i++)
        logarithms[i] = log(levels[i] / middle);
    double reach = BURST_DISTANCES * median_distance(logarithms, count, 0);
    for (size_t i = 0; i < count; i++)
        logarithms[i] = fmin(fmax(logarithms[i], -reach), reach);
    return sqrt(fmax(scatter_of(logarithms, count).neighbour_covariance, 0));
}

struct estimate estimate_mean(const struct block_sum *blocks)
{
    struct block_sum all = {0};
    double used = 0;
    for (size_t i = 0; i < ESTIMATE_BLOCKS; i++) {
        all.sum += blocks[i].sum;
        all.count += blocks[i].count;
        used += blocks[i].count > 0;
    }
    if (all.count <= 0)
        return ESTIMATE_UNKNOWN;
    if (all.sum <= 0)
        return (struct estimate){0};
    double mean = all.sum / all.count, residuals[ESTIMATE_BLOCKS], levels[ESTIMATE_BLOCKS];
    size_t count = 0, level_count = 0;
    for (size_t i = 0; i < ESTIMATE_BLOCKS; i++) {
        if (blocks[i].count <= 0)
            continue;
        residuals[count++] = (blocks[i].sum - mean * blocks[i].count) * used / all.sum;
        if (blocks[i].sum > 0)
            levels[level_count++] = blocks[i].sum / blocks[i].count;
    }
    double margin = margin_of_mean(residuals, count);
    return (struct estimate){mean, margin, margin, wander_of(levels, level_count)};
}

/* The share of the values up to `limit`, found by bisecting their ranks. */
static double share_within(const struct histogram *histogram, double limit)
{
    int64_t low = 0, high = histogram->count;
    while (low < high) {
        int64_t rank = (low + high + 1) / 2;
        double percent = 100 * ((double)rank - 0.5) / (double)histogram->count;
        if (histogram_percentile(histogram, percent) <= limit)
            low = rank;
        else
            high = rank - 1;
    }
    return (double)low / (double)histogram->count;
}

static double distance_to(const struct histogram *all, double value, double log_odds)
{
    double end = histogram_percentile(all, 100 / (1 + exp(-log_odds)));
    return hypot(log(fmax(end, 1) / value), PERCENTILE_ERROR);
}

/* Woodruff's method: an interval for the share of runs below the percentile, read back through the
 * distribution. So it needs no percentile of any one block, and is as lopsided as the tail. */
struct estimate estimate_percentile(const struct histogram *blocks, const struct histogram *all,
                                    double percent)
{
    double value = histogram_percentile(all, percent);
    if (!(value > 0))
        return (struct estimate){.value = value};
    double shares[ESTIMATE_BLOCKS], levels[ESTIMATE_BLOCKS];
    size_t count = 0;
    for (size_t i = 0; i < ESTIMATE_BLOCKS; i++) {
        if (!blocks[i].count)
            continue;
        shares[count] = share_within(&blocks[i], value);
        levels[count++] = fmax(histogram_percentile(&blocks[i], 50), 1);
    }
    double share = percent / 100, variance = share * (1 - share);
    double if_independent = NORMAL_975 * sqrt(variance / (double)all->count);
    double margin = fmax(margin_of_mean(shares, count), if_independent) / variance;
    double log_odds = log(share / (1 - share));
    return (struct estimate){value, distance_to(all, value, log_odds - margin),
                             distance_to(all, value, log_odds + margin), wander_of(levels, count)};
}

/* All three are squared margins of one recording. */
static double margin_across(double within, double assumed, double seen, double count)
{
    double blended = (ASSUMED_RECORDINGS * (within + assumed) + (count - 1) * seen) /
                     (ASSUMED_RECORDINGS + count - 1);
    return sqrt(fmax(blended, within) / count);
}

/* One figure for several recordings, whose interval also covers the drift between processes.
 * `drift` is the least standard deviation that is assumed for that. Unknown if any of them is. */
static struct estimate estimate_across(const struct estimate *recordings, size_t count,
                                       double drift)
{
    double n = (double)count, mean = 0, level = 0, below = 0, above = 0, assumed = 0, seen = 0;
    for (size_t i = 0; i < count; i++) {
        mean += recordings[i].value / n;
        level += log(recordings[i].value) / n;
        below += pow(recordings[i].below, 2) / n;
        above += pow(recordings[i].above, 2) / n;
        assumed += pow(NORMAL_975 * fmax(drift, recordings[i].wander), 2) / n;
    }
    if (!isfinite(level))
        return (struct estimate){mean, INFINITY, INFINITY, 0};
    for (size_t i = 0; count > 1 && i < count; i++)
        seen += pow(log(recordings[i].value) - level, 2) / (n - 1);
    seen *= pow(student_t(ASSUMED_RECORDINGS + n - 1), 2);
    return (struct estimate){count > 1 ? exp(level) : mean, margin_across(below, assumed, seen, n),
                             margin_across(above, assumed, seen, n), 0};
}

struct change estimate_change(struct estimate before, struct estimate after)
{
    struct change change = {before.value, after.value, NAN, NAN, NAN};
    if (before.value > 0 && after.value > 0) {
        double ratio = log(after.value / before.value);
        double high = 100 * expm1(ratio + hypot(after.above, before.below));
        change.percent = 100 * expm1(ratio);
        change.low = 100 * expm1(ratio - hypot(after.below, before.above));
        change.high = isfinite(high) ? high : NAN;
    }
    return change;
}

struct change estimate_change_across(const struct estimate *before, size_t before_count,
                                     const struct estimate *after, size_t after_count, double drift)
{
    struct change change = estimate_change(estimate_across(before, before_count, drift),
                                           estimate_across(after, after_count, drift));
    if (before_count != after_count || before_count < FEWEST_PAIRS || isnan(change.high))
        return change;
    /* Sides that took turns share the machine's swings, which cancel out in each pair's ratio. */
    double n = (double)before_count, ratio = log(change.after / change.before), variance = 0;
    for (size_t i = 0; i < before_count; i++)
        variance += pow(log(after[i].value / before[i].value) - ratio, 2) / (n - 1);
    double seen = student_t(n - 1) * sqrt(variance / n), assumed = NORMAL_975 * drift * sqrt(2 / n);
    double margin = hypot(fmax(seen, assumed), PERCENTILE_ERROR);
    change.low = 100 * expm1(ratio - margin);
    change.high = 100 * expm1(ratio + margin);
    return change;
}

int change_direction(const struct change *change)
{
    return (change->low > 0) - (change->high < 0);
}
