/* The lifetime totals as OTLP metrics. */
#pragma once

#include "analysis/totals.h"
#include "base/buffer.h"

/* Adds a request's items, and returns how many points they hold. Counters and histograms are
 * cumulative if `since` is NULL, and otherwise what they have gained since that snapshot. */
size_t otlp_metrics_add(struct buffer *out, const struct totals_snapshot *now,
                        const struct totals_snapshot *since);
