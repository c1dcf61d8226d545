/* The figures that are compared, and that a condition can name. */
#pragma once

#include "base/common.h"

enum key_figure {
    KEY_P50,
    KEY_P95,
    KEY_P99,
    KEY_MEAN,
    KEY_CPU,
    KEY_ENERGY,
    KEY_RSS, /* the program's; those before it are a model's */
    KEY_FIGURES,
};

enum key_unit {
    KEY_IN_NS,
    KEY_IN_JOULES,
    KEY_IN_BYTES,
};

struct key_figure_facts {
    const char *name, *label;
    enum key_unit unit;
    double percentile;   /* 0 if it is none */
    int64_t least_runs;  /* that a comparison needs */
    const char *if_none; /* why it can be missing from a recording that has those */
};

extern const struct key_figure_facts key_figures[KEY_FIGURES];
