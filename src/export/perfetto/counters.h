/* A recording's tracks as Perfetto's counters: gauges in common units, and counters as rates. */
#pragma once

#include "analysis/range.h"
#include "export/perfetto/packets.h"

struct counter_plot {
    uint64_t track; /* 0 until it has something to show */
    double scale, offset;
    struct sample start, latest; /* of the interval that is not written yet */
    bool has_start;
    double shown; /* its last value */
};

/* What a plot is of, and where it goes. */
struct plot_context {
    struct packets *packets;
    const struct range *range;
    const struct track_definition *track;
    const struct definition *owner; /* its session or its device; or NULL */
};

/* Start with a plot that is all zeros. */
void counter_plot_add(struct counter_plot *plot, const struct plot_context *context,
                      struct sample sample);
void counter_plot_end(struct counter_plot *plot, const struct plot_context *context);
