/* What `bench` adds to the usual report, as text and as JSON. */
#pragma once

#include <stdio.h>

#include "driver/tune.h"

struct bench_outcome {
    const struct job *job; /* as it was last run */
    const struct job_result *probe;
    const struct job_providers *placed;
    const struct job_timing *timing;
    const struct tuning *tuning; /* or NULL */
};

void outcome_write_text(FILE *stream, const struct bench_outcome *outcome);
/* False when out of memory. */
bool outcome_write_json(FILE *stream, const struct bench_outcome *outcome);
/* Lines that give a Python and a C++ program the job's settings. */
void outcome_write_code(FILE *stream, const struct job *job);
