/* How trades did, overall and by strategy. docs/trades.md has the formulas. */
#pragma once

#include "trades/tracker.h"

/* All zeros is the default. */
struct trade_settings {
    double capital;           /* 0: returns are the trades' own */
    double periods_per_year;  /* 0: ratios are per trade */
    double risk_free_percent; /* for each trade, or for a year with periods_per_year */
    bool with_curves;
};

enum trade_metric {
    TRADE_TOTAL_PNL,
    TRADE_TOTAL_RETURN_PERCENT,
    TRADE_SHARPE_RATIO,
    TRADE_SORTINO_RATIO,
    TRADE_MAX_DRAWDOWN,     /* a fraction, zero or negative */
    TRADE_MAX_DRAWDOWN_PNL, /* in money, so it needs no returns */
    TRADE_WIN_RATE,         /* a fraction */
    TRADE_AVG_WIN,
    TRADE_AVG_LOSS,
    TRADE_PROFIT_FACTOR,
    /* The rest need a benchmark. */
    TRADE_BENCHMARK_RETURN_PERCENT,
    TRADE_EXCESS_RETURN_PERCENT,
    TRADE_ALPHA, /* a fraction */
    TRADE_BETA,
    TRADE_METRICS,
};

/* As in the JSON, such as "sharpe_ratio". */
extern const char *const trade_metric_keys[TRADE_METRICS];

#define TRADE_CURVE_POINTS_MAX 1000

/* After `trades` trades. A curve starts at 0 trades, and a thinned one keeps its extremes. */
struct trade_point {
    size_t trades;
    int64_t time_ms;
    double pnl, drawdown_pnl;
    double return_percent, drawdown; /* NAN without returns */
    double benchmark_percent;        /* since the curve's start; or NAN */
};

struct trade_metrics {
    const char *name; /* lasts as long as the tracker; NULL for the overall ones */
    size_t trades, wins, losses;
    size_t without_return, without_entry;
    size_t paired;             /* with a return of the benchmark, for alpha and beta */
    int64_t first_ms, last_ms; /* the earliest and latest time given */
    bool is_by_time;           /* else in the order given */
    double values[TRADE_METRICS];
    const char *reasons[TRADE_METRICS]; /* why a value is NAN, as a constant; else NULL */
    ARRAY(struct trade_point) curve;
};

struct trade_score {
    struct trade_settings settings;
    bool has_benchmark;
    bool is_matched_by_position; /* the benchmark is, for lack of times */
    struct trade_metrics overall;
    ARRAY(struct trade_metrics) strategies; /* by name */
};

struct trade_metrics trade_metrics_of_none(void);

bool trade_settings_check(const struct trade_settings *settings, struct error *error);
/* False when out of memory. The score is to be freed either way. */
bool trade_score_make(struct trade_score *score, const struct tracker *tracker,
                      const struct trade_settings *settings);
void trade_score_free(struct trade_score *score);
