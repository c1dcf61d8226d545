/* Splits one run's excess over its model's typical run among the causes. */
#pragma once

#include "analysis/models.h"

struct explanation {
    double latency_ns, typical_ns, excess_ns;
    /* Those that are known add up to the excess. NAN if it was not measured, or cannot apply. */
    double parts_ns[CAUSE_COUNT];
    bool is_slow;       /* its excess is a tenth of the typical run or more */
    bool blames_rivals; /* those of the run were busy enough to have made it wait */
    enum cause cause;   /* the largest part */
    double size_ratio;  /* its inputs' elements over the typical run's; or NAN */
};

/* For one of the model's witnessed runs, after the analysis has finished. */
struct explanation explanation_of(const struct model *model, const struct witnessed_run *run);
