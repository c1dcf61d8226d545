/* A model's operators, summed by node, by type and by provider. */
#pragma once

#include "analysis/range.h"
#include "base/array.h"
#include "base/map.h"

struct operator_sum {
    int64_t calls;
    double total_ns;
    double self_ns;       /* without the operators of subgraphs, so that these add up */
    double whole_runs_ns; /* the part of self_ns that lies in whole runs */
};

struct operator_group {
    struct operator_sum sum;
    const char *node, *type, *provider; /* "" where the group is not divided by that */
    /* Where a node's figures also go; NULL if that list was full. */
    struct operator_group *of_type, *of_provider;
    char texts[];
};

struct operator_groups {
    ARRAY(struct operator_group *) kept; /* after operators_sort(), by self time */
    struct operator_sum omitted;
    struct map by_key;
};

/* One that is all zeros is empty. */
struct operators {
    struct operator_sum sum;
    int64_t runs; /* whole ones */
    struct operator_groups nodes, types, providers;
    char *incomplete, *repaired; /* the first note of each kind; or NULL */
};

/* `*bytes_in_use` is shared by all models, and bounds them together. False when out of memory. */
bool operators_add(struct operators *operators, const struct operator_span *span,
                   size_t *bytes_in_use);
bool operators_take_note(struct operators *operators, const struct note *note);
void operators_sort(struct operators *operators);
void operators_free(struct operators *operators, size_t *bytes_in_use);

/* An operator goes with its inference, so that a range holds whole runs. */
bool operator_is_in_range(const struct operator_span *span, const struct range *range);
/* True if the runtime's profiler was on, as far as the range shows. */
bool operators_were_profiled(const struct operators *operators);
/* Of self time. Each is NAN if there is nothing to divide by. */
double operators_percent(const struct operators *operators, const struct operator_sum *part);
double operators_ns_per_run(const struct operators *operators, const struct operator_sum *part);
