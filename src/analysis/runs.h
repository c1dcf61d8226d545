/* The statistics of one model's inferences. */
#pragma once

#include "analysis/range.h"
#include "analysis/shapes.h"
#include "analysis/trend.h"

#define RUNS_SLOWEST 10
#define RUNS_IN_FLIGHT 64
#define RUNS_ERRORS 5

/* One inference that is worth showing. */
struct run {
    int64_t at_ns; /* from the recording's start */
    int64_t duration_ns, pid, tid, session;
    double cpu_ns, wait_ns; /* NAN when unknown */
    char *inputs;
};

struct run_error {
    char *message;
    int64_t count, first_at_ns;
};

/* Sums over the runs that have the figure. */
struct run_cost {
    int64_t count;
    double thread_ns, pool_ns;
};

/* One that is all zeros is empty. Latency and cost cover the runs that succeeded. */
struct runs {
    int64_t count, failed, unfinished;
    int64_t first_start_ns, last_end_ns;
    int64_t by_call[CALL_BOUND + 1], by_attribution[ATTRIBUTION_NONE + 1];
    struct histogram latency_ns;
    struct trend latency_trend;
    struct run_cost cpu, wait;
    struct shapes shapes;
    size_t slowest_count; /* slowest first */
    struct run slowest[RUNS_SLOWEST];
    ARRAY(struct run) in_flight;
    size_t error_count; /* the first messages that differ */
    struct run_error errors[RUNS_ERRORS];
};

/* For an inference that starts in the range. False when out of memory. */
bool runs_add(struct runs *runs, const struct range *range, const struct span *span, int64_t pid,
              size_t *shapes_in_use);
void runs_free(struct runs *runs, size_t *shapes_in_use);

/* The worst attribution among the runs that have a CPU time; ATTRIBUTION_NONE if none has. */
enum span_attribution runs_attribution(const struct runs *runs);
/* Between the first run's start and the last one's end. NAN for fewer than two runs. */
double runs_per_second(const struct runs *runs);
/* One of a cost's sums as a mean; NAN if no run has the figure. */
double run_cost_mean(const struct run_cost *cost, double sum_ns);
