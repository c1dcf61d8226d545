/* What the benchmark did while trades were on. */
#pragma once

#include "trades/order.h"

#define MARKET_NO_LEVEL SIZE_MAX

/* The benchmark as levels, oldest first. A series of returns has one more level than points: the
 * one that its first return starts from. */
struct market {
    const struct benchmark *benchmark;
    size_t levels;
    double *logarithms;   /* of the levels, for a series of returns */
    int64_t reach_ms;     /* the longest gap between points: how far a level holds past the ends */
    uint32_t *ranks;      /* without times, each trade's place in the order; else NULL */
    const char *mismatch; /* why it cannot be set against these trades; or NULL */
};

/* Two levels. Either may be MARKET_NO_LEVEL. */
struct market_span {
    size_t from, to;
};

/* False when out of memory. It is to be freed either way. */
bool market_make(struct market *market, const struct tracker *tracker,
                 const struct trade_order *order);
void market_free(struct market *market);

/* Fills in each trade's span, and returns that of them all. */
struct market_span market_spans(const struct market *market, const struct trade *trades,
                                const uint32_t *places, size_t count, struct market_span *spans);
/* A fraction; NAN if a level is missing. */
double market_return(const struct market *market, struct market_span span);
