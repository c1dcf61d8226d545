/* The statistics of a track within a range. Sums are doubles, which no file can overflow. */
#pragma once

#include "analysis/range.h"
#include "analysis/trend.h"

/* One that is all zeros is unknown. For a counter, `min` and `max` are rates for each ns. */
struct measure {
    double total; /* a counter's growth, or a gauge's integral over time */
    double covered_ns;
    double step_ns; /* how stale a counter can be */
    double min, max, last;
    bool known, has_extremes;
    struct trend *trend; /* optional, and not owned */
};

/* All NAN when unknown. The mean is weighted by time. */
struct spread {
    double min, mean, max;
};

/* A counter's growth; NAN when unknown. */
double measure_total(const struct measure *measure);
/* A gauge's latest value; NAN when unknown. */
double measure_last(const struct measure *measure);
/* A gauge's values or a counter's rates, times `scale`. */
struct spread measure_spread(const struct measure *measure, double scale);
struct spread spread_capped(struct spread spread, double limit);

/* Feeds one track's samples to a measure. Start with all zeros, then call series_describe(). */
struct series {
    struct measure *measure;
    bool is_counter, has_previous;
    struct sample previous;
    int64_t resolution_ns, step_ns, shortest_window_ns;
    double window_growth, window_ns;
};

void series_describe(struct series *series, const struct track_definition *track);
void series_add(struct series *series, const struct range *range, const struct sample *samples,
                size_t count);
/* True if readings were due between its previous sample and `time_ns`. */
bool series_is_overdue(const struct series *series, int64_t time_ns);
/* `time_ns` is when the track was retired, or UNKNOWN. */
void series_end(struct series *series, const struct range *range, int64_t time_ns);
