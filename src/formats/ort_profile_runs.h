/* Gathers a profile's operators into runs. The file gives a run only after its operators. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "formats/ort_profile.h"

typedef ARRAY(struct ort_profile_operator) ort_operator_list;

/* Set the handler and its context, and leave the rest zeros. */
struct ort_runs {
    ort_profile_handler *handler;
    void *context;
    int64_t pid;
    int64_t leftovers; /* operators that were given outside any run */
    bool stopped;      /* by the handler */

    struct map threads;
    ARRAY(struct ort_thread *) workers; /* threads that hold operators, and never ended a run */
    ort_operator_list gathered;
    size_t waiting;
};

/* These are false when out of memory, or if the handler stopped. */
bool ort_runs_add_operator(struct ort_runs *runs, struct ort_profile_operator added);
/* A run is given its operators. */
bool ort_runs_add_step(struct ort_runs *runs, struct ort_profile_step step);
bool ort_runs_give_leftovers(struct ort_runs *runs);
void ort_runs_free(struct ort_runs *runs);
