/* The rules that findings.c asks. */
#pragma once

#include "analysis/summary.h"

/* Fewer inferences than this show no habit. */
#define FINDING_FEWEST_RUNS 10

/* How the model's busiest session was set up. */
const struct session_definition *finding_setup(const struct model *model);
bool finding_host_is_python(const struct model *model);
/* Adds a sentence with no full stop, in the language of the model's host. */
void finding_advise_no_spinning(struct finding *finding);

finding_rule finding_spin_waste;
finding_rule finding_pool_contention;
finding_rule finding_cpu_contention;
finding_rule finding_cpu_throttled;
finding_rule finding_input_size;
finding_rule finding_cold_start;
finding_rule finding_session_churn;
finding_rule finding_memory_growth;
finding_rule finding_paging;
finding_rule finding_cpu_fallback;
finding_rule finding_device_throttled;
finding_rule finding_failed_runs;
