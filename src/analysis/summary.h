/* What an analysis found. A double that is unknown is NAN. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/findings.h"
#include "analysis/hot_functions.h"
#include "analysis/marks.h"
#include "analysis/models.h"
#include "analysis/tasks.h"

struct cpu {
    char name[16];
    struct measure busy;
};

struct drop {
    char what[64];
    double count;
};

#define RATE_CHANGES_KEPT 32

struct rate_changes {
    int64_t count, lowest_hz;
    size_t kept; /* the latest, oldest first */
    struct rate_change {
        int64_t time_ns, hz;
        char why[96];
    } latest[RATE_CHANGES_KEPT];
};

typedef ARRAY(struct definition *) definition_list;

struct summary {
    struct recording_definition recording;
    struct range range;
    struct losses losses;
    int64_t duration_ns;

    /* The last note on how the target ended; if there is none, `ended` is false. */
    bool ended, signalled;
    int64_t exit_value;
    char signal_name[32];
    /* After an attach: it outlived the recording, or it ended in a way that is not known. */
    bool still_running, gone;
    /* Why it was saved from a server's ring, and when that happened; "" if it was not. */
    char snapshot_cause[512];
    int64_t snapshot_ns;

    /* By metric. The target's are sums over its process tree. */
    struct measure target[METRIC_COUNT], system[METRIC_COUNT], cgroup[METRIC_COUNT],
        collector[METRIC_COUNT];
    ARRAY(struct cpu *) cpus;
    struct tasks tasks;
    struct models models;
    struct process_memories memories;
    bool lacks_operators; /* a profile was incomplete */
    device_list devices;  /* accelerators and energy meters */
    struct hot_functions hot;
    struct marks marks;

    definition_list unavailable;
    definition_list sources;   /* a track for each scope, metric and source, at its coarsest */
    struct definition *trace;  /* NULL unless it was imported, or had a live ETW session */
    definition_list providers; /* of that trace, busiest first */
    ARRAY(struct drop) drops;
    double dropped;
    struct rate_changes rate_changes; /* up to the range's end: an earlier one still holds */

    struct findings findings;
};

/* True if it was made by `inferspy import`. */
bool summary_is_imported(const struct summary *summary);
/* False if part of the recording, or of the trace that it was made from, could not be read. */
bool summary_is_complete(const struct summary *summary);
/* NULL if the recording does not describe it. */
const struct task *summary_target(const struct summary *summary);
/* NULL if `what` was not said to be unavailable. */
const struct unavailable_definition *summary_unavailable(const struct summary *summary,
                                                         const char *what);

/* In percent of one core, for the CPU time of the target, a process or the cgroup. */
struct spread summary_core_percent(const struct summary *summary, const struct measure *cpu_time);
/* In percent of the machine, and of one of its CPUs. */
struct spread summary_system_cpu_percent(const struct summary *summary);
struct spread summary_cpu_percent(const struct cpu *cpu);
/* For `system`, in percent of the host's memory; for `cgroup`, of its limit. */
struct spread summary_memory_percent(const struct measure *scope);
/* The share of the cgroup's periods in which it was throttled. */
double summary_throttled_percent(const struct summary *summary);
/* inferspy's own cost. */
double summary_overhead_percent(const struct summary *summary);
double summary_cpu_ns_per_sample(const struct summary *summary);
