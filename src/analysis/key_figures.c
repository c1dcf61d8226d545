#include "analysis/key_figures.h"

#define NO_SUCCESS "no inference succeeded"

const struct key_figure_facts key_figures[KEY_FIGURES] = {
    [KEY_P50] = {"p50", "latency p50", KEY_IN_NS, 50, 5, NO_SUCCESS},
    [KEY_P95] = {"p95", "latency p95", KEY_IN_NS, 95, 20, NO_SUCCESS},
    [KEY_P99] = {"p99", "latency p99", KEY_IN_NS, 99, 100, NO_SUCCESS},
    [KEY_MEAN] = {"mean", "latency mean", KEY_IN_NS, 0, 5, NO_SUCCESS},
    [KEY_CPU] = {"cpu", "CPU per inference", KEY_IN_NS, 0, 5, "CPU time was not measured"},
    [KEY_ENERGY] = {"energy", "energy per inference", KEY_IN_JOULES, 0, 5,
                    "no energy meter covered the inferences"},
    [KEY_RSS] = {"rss", "peak RSS", KEY_IN_BYTES, 0, 0, "memory was not sampled"},
};
