#include "trades/curve.h"

/* Each stretch gives its extremes and its last point. */
#define STRETCHES ((TRADE_CURVE_POINTS_MAX - 1) / (CURVE_EXTREMES + 1))

bool curve_begin(struct curve_thinner *thinner, struct trade_metrics *metrics,
                 const struct trade_point *first)
{
    bool fits = metrics->trades < TRADE_CURVE_POINTS_MAX;
    *thinner = (struct curve_thinner){
        .metrics = metrics,
        .stride = fits ? 1 : (metrics->trades + STRETCHES - 1) / STRETCHES,
    };
    return ARRAY_RESERVE(metrics->curve, fits ? metrics->trades + 1 : TRADE_CURVE_POINTS_MAX) &&
           ARRAY_PUSH(metrics->curve, *first);
}

static void keep_stretch(struct curve_thinner *thinner, const struct trade_point *last)
{
    struct trade_metrics *metrics = thinner->metrics;
    for (const struct trade_point *next = NULL; next != last;) {
        size_t after = metrics->curve.items[metrics->curve.count - 1].trades;
        next = last;
        for (size_t i = 0; i < CURVE_EXTREMES; i++)
            if (thinner->extremes[i].trades > after && thinner->extremes[i].trades < next->trades)
                next = &thinner->extremes[i];
        metrics->curve.items[metrics->curve.count++] = *next;
    }
    thinner->gathered = 0;
}

void curve_add(struct curve_thinner *thinner, const struct trade_point *point)
{
    struct trade_point *held = thinner->extremes;
    const bool beats[CURVE_EXTREMES] = {
        (point->pnl < held[0].pnl),
        (point->pnl > held[1].pnl),
        (point->return_percent < held[2].return_percent),
        (point->return_percent > held[3].return_percent),
        (point->drawdown < held[4].drawdown),
        (point->drawdown_pnl < held[5].drawdown_pnl),
    };
    for (size_t i = 0; i < CURVE_EXTREMES; i++)
        if (beats[i] || !thinner->gathered)
            held[i] = *point;
    if (++thinner->gathered == thinner->stride || point->trades == thinner->metrics->trades)
        keep_stretch(thinner, point);
}
