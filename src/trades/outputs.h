/* A score as JSON, as a table and as a page. */
#pragma once

#include "base/json.h"
#include "trades/metrics.h"

/* Where the trades came from, and what the reader wants said about them. It may be all zeros. */
struct trade_origin {
    const char *name;
    const char *const *notes;
    size_t note_count;
};

/* Adds members to the object that is open, so that the caller may add its own. With
 * settings.with_curves, each set of metrics has a "curve": an object of arrays, named trades,
 * time_ms, pnl, drawdown_pnl, return_percent, drawdown and benchmark_percent. */
void trades_write_json(struct json *json, const struct trade_score *score,
                       const struct trade_origin *origin);
void trades_write_text(FILE *stream, const struct trade_score *score,
                       const struct trade_origin *origin);
/* The score must have been made with curves. */
void trades_write_html(FILE *stream, const struct trade_score *score,
                       const struct trade_origin *origin);
