/* Tries thread counts, spinning and providers, each in a process of its own. */
#pragma once

#include "driver/launcher.h"

#define TUNE_MAX_TRIALS 96
/* A trial this much slower than the fastest can still win, by costing less CPU. */
#define TUNE_TIE 1.05

struct trial {
    struct job_settings settings;
    struct job_timing timing;
    struct job_providers placed;
    double spread;        /* between its rounds' means, as a share of the smaller */
    struct error failure; /* "" if it ran */
};

/* What the user has fixed is not varied. */
struct tune_limits {
    bool provider, threads, spinning;
};

struct tuning {
    size_t count;
    struct trial trials[TUNE_MAX_TRIALS];
    /* `usual` is the runtime's defaults, and is NULL if they were not tried. */
    const struct trial *best, *cheapest, *usual;
};

/* `probe` is the result of probing `job`. False if it was interrupted, or if no trial ran. */
bool tune_run(struct launcher *launcher, const struct job *job, const struct job_result *probe,
              const struct tune_limits *fixed, struct tuning *tuning, struct error *error);
