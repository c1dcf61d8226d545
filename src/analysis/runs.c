#include "analysis/runs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static double sum_if_known(int64_t thread_ns, int64_t pool_ns)
{
    return thread_ns >= 0 && pool_ns >= 0 ? (double)thread_ns + (double)pool_ns : NAN;
}

static bool describe(struct run *run, const struct range *range, const struct span *span,
                     int64_t pid)
{
    *run = (struct run){
        .at_ns = span->start_ns - range->origin_ns,
        .duration_ns = span->end_ns - span->start_ns,
        .pid = pid,
        .tid = span->tid,
        .session = span->session,
        .cpu_ns = sum_if_known(span->thread_cpu_ns, span->pool_cpu_ns),
        .wait_ns = sum_if_known(span->thread_wait_ns, span->pool_wait_ns),
        .inputs = text_duplicate(span->inputs),
    };
    return run->inputs != NULL;
}

static bool add_in_flight(struct runs *runs, const struct range *range, const struct span *span,
                          int64_t pid)
{
    runs->unfinished++;
    if (runs->in_flight.count == RUNS_IN_FLIGHT)
        return true;
    if (!ARRAY_RESERVE(runs->in_flight, runs->in_flight.count + 1))
        return false;
    return describe(&runs->in_flight.items[runs->in_flight.count++], range, span, pid);
}

static bool add_error(struct runs *runs, const struct range *range, const struct span *span)
{
    runs->failed++;
    for (size_t i = 0; i < runs->error_count; i++) {
        if (strcmp(runs->errors[i].message, span->error) == 0) {
            runs->errors[i].count++;
            return true;
        }
    }
    if (runs->error_count == RUNS_ERRORS)
        return true;
    char *message = text_duplicate(span->error);
    if (!message)
        return false;
    runs->errors[runs->error_count++] =
        (struct run_error){message, 1, span->start_ns - range->origin_ns};
    return true;
}

static bool rank_among_slowest(struct runs *runs, const struct range *range,
                               const struct span *span, int64_t pid)
{
    size_t place = runs->slowest_count;
    while (place && runs->slowest[place - 1].duration_ns < span->end_ns - span->start_ns)
        place--;
    if (place == RUNS_SLOWEST)
        return true;
    if (runs->slowest_count == RUNS_SLOWEST)
        free(runs->slowest[--runs->slowest_count].inputs);
    memmove(&runs->slowest[place + 1], &runs->slowest[place],
            (runs->slowest_count++ - place) * sizeof(struct run));
    return describe(&runs->slowest[place], range, span, pid);
}

static bool add_cost(struct run_cost *cost, int64_t thread_ns, int64_t pool_ns)
{
    if (thread_ns < 0 || pool_ns < 0)
        return false;
    cost->count++;
    cost->thread_ns += (double)thread_ns;
    cost->pool_ns += (double)pool_ns;
    return true;
}

bool runs_add(struct runs *runs, const struct range *range, const struct span *span, int64_t pid,
              size_t *shapes_in_use)
{
    runs->first_start_ns =
        runs->count++ ? min_i64(runs->first_start_ns, span->start_ns) : span->start_ns;
    runs->last_end_ns = max_i64(runs->last_end_ns, span->end_ns);
    if (span->call < COUNT_OF(runs->by_call))
        runs->by_call[span->call]++;
    if (span->outcome == OUTCOME_UNFINISHED)
        return add_in_flight(runs, range, span, pid);
    if (span->outcome != OUTCOME_OK)
        return add_error(runs, range, span);

    bool has_cpu = span->attribution < ATTRIBUTION_NONE &&
                   add_cost(&runs->cpu, span->thread_cpu_ns, span->pool_cpu_ns);
    runs->by_attribution[has_cpu ? span->attribution : ATTRIBUTION_NONE]++;
    add_cost(&runs->wait, span->thread_wait_ns, span->pool_wait_ns);

    int64_t latency_ns = span->end_ns - span->start_ns;
    trend_add_event(&runs->latency_trend, span->start_ns - range->from_ns, (double)latency_ns);
    return histogram_add(&runs->latency_ns, latency_ns) &&
           rank_among_slowest(runs, range, span, pid) &&
           (!*span->inputs || shapes_tally(&runs->shapes, span->inputs, latency_ns, shapes_in_use));
}

void runs_free(struct runs *runs, size_t *shapes_in_use)
{
    histogram_free(&runs->latency_ns);
    shapes_free(&runs->shapes, shapes_in_use);
    for (size_t i = 0; i < runs->slowest_count; i++)
        free(runs->slowest[i].inputs);
    for (size_t i = 0; i < runs->in_flight.count; i++)
        free(runs->in_flight.items[i].inputs);
    free(runs->in_flight.items);
    for (size_t i = 0; i < runs->error_count; i++)
        free(runs->errors[i].message);
}

enum span_attribution runs_attribution(const struct runs *runs)
{
    for (int attribution = ATTRIBUTION_ESTIMATED; attribution >= 0; attribution--) {
        if (runs->by_attribution[attribution])
            return attribution;
    }
    return ATTRIBUTION_NONE;
}

double runs_per_second(const struct runs *runs)
{
    int64_t active_ns = runs->last_end_ns - runs->first_start_ns;
    return runs->count > 1 && active_ns ? (double)runs->count * NS_PER_S / (double)active_ns : NAN;
}

double run_cost_mean(const struct run_cost *cost, double sum_ns)
{
    return cost->count ? sum_ns / (double)cost->count : NAN;
}
