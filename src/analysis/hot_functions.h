/* The functions that most stack samples were in. One that is all zeros is empty. */
#pragma once

#include "analysis/function_table.h"
#include "analysis/range.h"

#define HOT_FUNCTIONS_KEPT 50

struct function_time {
    uint32_t function;
    int64_t self_samples, last_sample;
    double self_ns, total_ns; /* as the innermost frame, and anywhere in the stack */
};

struct function_ranking {
    int64_t samples;
    double total_ns;
    /* By function. Once finished: those with samples of their own, hottest first. */
    ARRAY(struct function_time) functions;
};

struct hot_functions {
    struct function_table table;
    struct function_ranking families[FAMILY_COUNT];
};

/* Both are false when out of memory. */
bool hot_functions_add(struct hot_functions *hot, const struct range *range,
                       const struct stack_sample *sample);
bool hot_functions_add_addresses(struct hot_functions *hot, const struct range *range,
                                 const struct cpu_sample *sample);
void hot_functions_finish(struct hot_functions *hot);
/* Of native or of Python samples. NULL if there were none. */
const struct function_ranking *hot_functions_ranking(const struct hot_functions *hot, bool python);
void hot_functions_free(struct hot_functions *hot);
