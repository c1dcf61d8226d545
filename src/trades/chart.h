/* One curve as a picture in a page, with no script. */
#pragma once

#include <stdio.h>

#include "trades/metrics.h"

enum chart_kind {
    CHART_RETURN,
    CHART_BALANCE,
    CHART_DRAWDOWN,
    CHART_DRAWDOWN_PNL
};

/* A balance is the capital, which may be 0, and the profit so far. */
void trade_chart_write(FILE *stream, const struct trade_metrics *metrics, enum chart_kind kind,
                       double capital);
