/* Thins a curve as its points come, so that its highs and lows survive. */
#pragma once

#include "trades/metrics.h"

#define CURVE_EXTREMES 6

struct curve_thinner {
    struct trade_metrics *metrics;
    size_t stride, gathered;
    struct trade_point extremes[CURVE_EXTREMES];
};

/* For metrics->trades points after the first. False when out of memory. */
bool curve_begin(struct curve_thinner *thinner, struct trade_metrics *metrics,
                 const struct trade_point *first);
void curve_add(struct curve_thinner *thinner, const struct trade_point *point);
