#include "trades/market.h"

#include <math.h>
#include <stdlib.h>

static bool match_by_position(struct market *market, const struct trade_order *order, size_t count)
{
    if (market->levels != count + 1) {
        market->mismatch = "a benchmark that cannot be matched by time needs one return for each "
                           "trade, or one more price than trades";
        return true;
    }
    if (!(market->ranks = calloc(count + 1, sizeof *market->ranks)))
        return false;
    for (size_t i = 0; i < count; i++)
        market->ranks[order->all[i]] = (uint32_t)i;
    return true;
}

bool market_make(struct market *market, const struct tracker *tracker,
                 const struct trade_order *order)
{
    const struct benchmark *benchmark = &tracker->benchmark;
    const struct benchmark_point *points = benchmark->points.items;
    size_t count = benchmark->points.count;
    *market = (struct market){.benchmark = benchmark, .levels = count};
    if (!count) {
        market->mismatch = "there is no benchmark";
        return true;
    }
    if (benchmark->kind == BENCHMARK_RETURNS) {
        /* A product of many returns could overflow. */
        if (!(market->logarithms = calloc(++market->levels, sizeof *market->logarithms)))
            return false;
        for (size_t i = 0; i < count; i++)
            market->logarithms[i + 1] = market->logarithms[i] + log1p(points[i].value / 100);
    }
    if (points[0].time_ms == TRADE_NO_TIME || !order->is_by_time)
        return match_by_position(market, order, tracker->trades.count);
    if (market->levels < 2)
        market->mismatch = "the benchmark has only one price";
    market->reach_ms = 1;
    for (size_t i = 1; i < count; i++)
        market->reach_ms = max_i64(market->reach_ms, points[i].time_ms - points[i - 1].time_ms);
    return true;
}

void market_free(struct market *market)
{
    free(market->logarithms);
    free(market->ranks);
}

/* The last level at or before a time. */
static size_t level_at(const struct market *market, int64_t time_ms)
{
    const struct benchmark_point *points = market->benchmark->points.items;
    size_t count = market->benchmark->points.count, low = 0, high = count;
    if (time_ms >= points[count - 1].time_ms + market->reach_ms ||
        time_ms < points[0].time_ms - (market->logarithms ? market->reach_ms : 0))
        return MARKET_NO_LEVEL;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (points[middle].time_ms <= time_ms)
            low = middle + 1;
        else
            high = middle;
    }
    return market->logarithms ? low : low - 1;
}

static struct market_span spans_by_time(const struct market *market, const struct trade *trades,
                                        const uint32_t *places, size_t count,
                                        struct market_span *spans)
{
    size_t exit = level_at(market, trades[places[0]].exit_ms);
    /* A first trade with no entry time is taken to last one step of the benchmark. */
    size_t earlier_exit = exit && exit != MARKET_NO_LEVEL ? exit - 1 : MARKET_NO_LEVEL;
    size_t start = exit;
    bool is_covered = exit != MARKET_NO_LEVEL;
    for (size_t i = 0; i < count; i++) {
        const struct trade *trade = &trades[places[i]];
        if (i && trade->exit_ms != trades[places[i - 1]].exit_ms) {
            earlier_exit = exit;
            exit = level_at(market, trade->exit_ms);
        }
        size_t entry = earlier_exit;
        if (trade->entry_ms != TRADE_NO_TIME) {
            entry = level_at(market, trade->entry_ms);
            is_covered &= entry != MARKET_NO_LEVEL;
        }
        spans[i] = (struct market_span){entry, exit};
        start = entry < start ? entry : start;
    }
    return (struct market_span){is_covered ? start : MARKET_NO_LEVEL, exit};
}

struct market_span market_spans(const struct market *market, const struct trade *trades,
                                const uint32_t *places, size_t count, struct market_span *spans)
{
    if (!market->ranks)
        return spans_by_time(market, trades, places, count, spans);
    for (size_t i = 0; i < count; i++)
        spans[i] = (struct market_span){market->ranks[places[i]], market->ranks[places[i]] + 1};
    return (struct market_span){spans[0].from, spans[count - 1].to};
}

double market_return(const struct market *market, struct market_span span)
{
    const struct benchmark_point *points = market->benchmark->points.items;
    if (span.from == MARKET_NO_LEVEL || span.to == MARKET_NO_LEVEL)
        return NAN;
    if (!market->logarithms)
        return points[span.to].value / points[span.from].value - 1;
    if (span.to == span.from + 1)
        return points[span.from].value / 100;
    return expm1(market->logarithms[span.to] - market->logarithms[span.from]);
}
