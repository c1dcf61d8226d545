#include "analysis/trend.h"

#include <math.h>
#include <string.h>

/* A bucket starts at about 65 microseconds. */
#define FIRST_WIDTH_BITS 16

static int width_bits(const struct trend *trend)
{
    return FIRST_WIDTH_BITS + trend->doublings;
}

static void widen_to(struct trend *trend, int64_t time_ns)
{
    while (time_ns >> width_bits(trend) >= TREND_BUCKETS) {
        for (size_t i = 0; i < TREND_BUCKETS / 2; i++) {
            trend->buckets[i].sum = trend->buckets[2 * i].sum + trend->buckets[2 * i + 1].sum;
            trend->buckets[i].weight =
                trend->buckets[2 * i].weight + trend->buckets[2 * i + 1].weight;
        }
        memset(&trend->buckets[TREND_BUCKETS / 2], 0, sizeof trend->buckets / 2);
        trend->doublings++;
    }
}

void trend_add_event(struct trend *trend, int64_t time_ns, double value)
{
    widen_to(trend, time_ns);
    int64_t i = time_ns >> width_bits(trend);
    trend->buckets[i].sum += value;
    trend->buckets[i].weight++;
}

void trend_add_stretch(struct trend *trend, int64_t from_ns, int64_t to_ns, double value)
{
    widen_to(trend, to_ns);
    while (from_ns < to_ns) {
        int64_t i = from_ns >> width_bits(trend);
        int64_t length_ns = min_i64(to_ns, (i + 1) << width_bits(trend)) - from_ns;
        trend->buckets[i].sum += value * (double)length_ns;
        trend->buckets[i].weight += (double)length_ns;
        from_ns += length_ns;
    }
}

void trend_means(const struct trend *trend, int64_t duration_ns, double *means, size_t count)
{
    double buckets_a_part = ldexp((double)duration_ns, -width_bits(trend)) / (double)count;
    for (size_t part = 0; part < count; part++) {
        double from = (double)part * buckets_a_part, to = from + buckets_a_part;
        double sum = 0, weight = 0;
        for (size_t i = (size_t)from; i < TREND_BUCKETS && (double)i < to; i++) {
            double share = fmin(to, (double)i + 1) - fmax(from, (double)i);
            sum += share * trend->buckets[i].sum;
            weight += share * trend->buckets[i].weight;
        }
        means[part] = weight > 0 ? sum / weight : NAN;
    }
}
