/* What a live table shows: the last second or so of a recording. An unknown double is NAN. */
#pragma once

#include "analysis/measure.h"
#include "base/histogram.h"

#define LIVE_ROWS 32
#define LIVE_NAME_BYTES 128
#define LIVE_PROBLEM_BYTES 1024

struct live_model {
    char name[LIVE_NAME_BYTES];
    int64_t inferences, failed; /* since the start */
    double busy_ns;             /* the same */
    double per_second;
    double p50_ns, p95_ns, cpu_ns; /* of the last window that had an inference */
};

struct live_process {
    char name[LIVE_NAME_BYTES];
    int64_t pid;
    double cpu_percent, rss_bytes;
};

/* A whole device, or the target's share of one. */
struct live_device {
    char name[LIVE_NAME_BYTES];
    bool is_own, is_gpu;
    double busy_percent, memory_bytes, watts, celsius;
};

struct live_view {
    int64_t elapsed_ns;
    char problem[LIVE_PROBLEM_BYTES], fix[LIVE_PROBLEM_BYTES]; /* why sessions are missing; or "" */
    /* Of how many there are, the busiest LIVE_ROWS are kept, busiest first. */
    size_t model_count, process_count;
    struct live_model models[LIVE_ROWS];
    struct live_process processes[LIVE_ROWS];
    size_t device_count; /* at most LIVE_ROWS */
    struct live_device devices[LIVE_ROWS];
    double cpu_percent, rss_bytes; /* of all the processes; 100 is one core */
    int64_t machine_cpus;
    double machine_cpu_percent, machine_used_bytes, machine_total_bytes;
};

/* A counter's rate for each ns, window by window. Start with all zeros. */
struct recent_rate {
    double total, covered_ns; /* at the window's start */
    double rate;
    bool known;
};

/* A model's inferences, window by window. Start with all zeros. */
struct recent_runs {
    int64_t count, cpu_count; /* at the window's start */
    double cpu_sum_ns;
    struct histogram latency_ns; /* since then */
    double per_second, p50_ns, p95_ns, cpu_ns;
    bool has_rate, has_latency;
};

/* Start with all zeros. */
struct live {
    int64_t window_start_ns; /* from the recording's start */
    struct recent_rate target_cpu, machine_cpu;
};

struct summary;

/* Starts a new window if this one is long enough, and describes the last whole one. */
void live_look(struct live *live, struct summary *summary, struct live_view *view);
