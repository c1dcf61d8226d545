/* What the status line's rates are taken over. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/summary.h"

struct status_window {
    int64_t start_ns, inferences;
    double cpu_ns, cpu_covered_ns;
    struct histogram latency_ns;
    bool was_filled;
};

/* Brings the figures of `now` up to date, and starts a new window once this one is full. */
void status_window_advance(struct status_window *window, const struct summary *summary,
                           struct analysis_status *now);
