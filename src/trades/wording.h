/* A score in words and figures for people, as the outputs share them. */
#pragma once

#include "trades/metrics.h"

struct trade_figure {
    char text[96];
};

struct trade_basis {
    char sentences[6][200];
    size_t count;
};

extern const char *const trade_metric_labels[TRADE_METRICS];

/* How many of the metrics, from the first, the score has. */
int trade_metrics_shown(const struct trade_score *score);
/* How the figures were worked out. */
struct trade_basis trade_basis_of(const struct trade_score *score);

/* With its thousands set apart. NAN gives "-". */
struct trade_figure trade_format_fixed(double number, int decimals, const char *unit);
/* With two decimals, or more if it is small. */
struct trade_figure trade_format_amount(double amount);
struct trade_figure trade_format_metric(const struct trade_metrics *metrics, int metric);
/* As 2024-01-31T09:30:00Z, whose first ten characters are the date. */
struct trade_figure trade_format_time(int64_t time_ms);

/* Such as "15 closed trades, 2024-01-31 to 2024-03-01". */
struct trade_figure trade_format_extent(const struct trade_metrics *metrics);

/* Calls `say` with one sentence for each reason that a figure is undefined. */
void trade_explain_gaps(const struct trade_score *score,
                        void (*say)(void *context, const char *sentence), void *context);
