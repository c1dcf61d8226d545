/* Closed trades and a benchmark, as they were given. It takes no lock: its owner does. */
#pragma once

#include "base/error.h"
#include "base/intern.h"

/* Times are milliseconds since 1970, in UTC, and may be negative. */
#define TRADE_NO_TIME INT64_MIN
#define TRADE_EARLIEST_MS INT64_C(-62135596800000) /* the years 1 to 9999 */
#define TRADE_LATEST_MS INT64_C(253402300799999)

#define TRADES_MAX 50000000
#define TRADE_STRATEGIES_MAX 100000
#define TRADE_NAME_BYTES_MAX 255
/* Of a profit, a return or a price, so that no sum of squares overflows. */
#define TRADE_NUMBER_MAX 1e30
#define TRADE_DEFAULT_STRATEGY "default"

struct trade {
    double pnl;            /* net of costs */
    double return_percent; /* 5 is 5%; NAN if not given */
    int64_t entry_ms, exit_ms;
    uint32_t strategy; /* a number in tracker.strategies */
    uint32_t symbol;   /* a number in tracker.symbols, or INTERN_NONE */
};

enum benchmark_kind {
    BENCHMARK_PRICES,
    BENCHMARK_RETURNS
};

struct benchmark_point {
    int64_t time_ms;
    double value; /* a price, or the percent return of the period that ends then */
};

/* Every point has a time, in any order; or none has, and they are oldest first. */
struct benchmark {
    enum benchmark_kind kind;
    ARRAY(struct benchmark_point) points;
};

/* One that is all zeros is empty. */
struct tracker {
    /* Metrics take them by exit time, and ties in this order. If one has no exit time, all are
     * taken in this order. So a reader turns a newest-first file round. */
    ARRAY(struct trade) trades;
    struct intern_table strategies, symbols;
    struct benchmark benchmark; /* no points: there is none */
};

/* The number of a name, which is added if it is new. An empty one is TRADE_DEFAULT_STRATEGY. Bad
 * UTF-8 is mended. False for a name that is too long, or one too many. */
bool tracker_strategy(struct tracker *tracker, const char *name, size_t size, uint32_t *number,
                      struct error *error);
/* The same, but an empty one is INTERN_NONE. */
bool tracker_symbol(struct tracker *tracker, const char *name, size_t size, uint32_t *number,
                    struct error *error);

/* Checks its numbers and times, and not its names. */
bool trade_check(const struct trade *trade, struct error *error);
/* Checks it, and adds it. A strategy with no trade is left out of the metrics. */
bool tracker_add(struct tracker *tracker, const struct trade *trade, struct error *error);

/* Does the same, and on success takes the points over and leaves `benchmark` empty. */
bool tracker_set_benchmark(struct tracker *tracker, struct benchmark *benchmark,
                           struct error *error);

void tracker_free(struct tracker *tracker);
