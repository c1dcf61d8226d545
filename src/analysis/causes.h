/* What delayed a model's runs. docs/causes.md gives the rules. An unknown double is NAN. */
#pragma once

#include "analysis/runs.h"
#include "analysis/surroundings.h"

/* What a page fault is taken to cost: a minor one about, and a major one at most. */
#define MINOR_FAULT_NS 1500.0
#define MAJOR_FAULT_NS 20e6

enum cause {
    CAUSE_INPUT_SIZE,
    CAUSE_CPU_CONTENTION,
    CAUSE_CPU_THROTTLED,
    CAUSE_POOL_CONTENTION,
    CAUSE_PAGING,
    CAUSE_DEVICE_BUSY,
    CAUSE_DEVICE_THROTTLED,
    CAUSE_COLD_START,
    CAUSE_UNEXPLAINED,
    CAUSE_COUNT,
};

/* A run that is kept to be explained. */
struct witnessed_run {
    struct span span; /* its `inputs` are those below */
    int64_t at_ns;    /* from the recording's start */
    int64_t pid;
    bool is_cold, is_settled;
    struct meanwhile meanwhile;
    struct rivals rivals;
    char inputs[];
};

/* Runs that came close together, until the readings that enclose them have arrived. */
struct pending_runs {
    int64_t start_ns, end_ns, pid;
    double latency_ns, wait_ns, pool_wait_ns, blocked_ns;
    double unsplit_ns; /* off the CPU, where waiting cannot be told from being blocked */
};

/* One that is all zeros is empty. It covers the runs that succeeded. */
struct causes {
    /* A run is cold if it is the first of a session whose creation was seen. */
    struct histogram cold_ns, warm_ns;

    /* These hold after causes_finish(). */
    double typical_ns;           /* the median of the warm runs, or of all if none is warm */
    double typical_size;         /* the median number of input elements */
    double lost_ns[CAUSE_COUNT]; /* latency, summed over all runs; NAN for CAUSE_UNEXPLAINED */
    struct rivals rivals;        /* who had the CPUs, the largest part first */

    int64_t delayed_runs; /* that spent a tenth of their time or more waiting for a CPU */
    ARRAY(struct witnessed_run *) slowest; /* slowest first */
    struct witnessed_run *asked;           /* see struct run_question */

    struct histogram wait_ns, blocked_ns, cpu_ns;
    double major_faults, faults, faults_ns; /* near its runs, and the time that those cover */
    bool is_measured[CAUSE_COUNT], may_use_accelerator, has_unsettled;
    ARRAY(struct pending_runs) pending;
};

/* Which runs are to be explained. All zeros is the RUNS_SLOWEST of each model. */
struct run_question {
    size_t slowest;
    int64_t session, at_ns; /* also the run in flight then, from the recording's start */
};

/* A name as in JSON, which is that of its finding where it has one; and in words. */
const char *cause_id(enum cause cause);
const char *cause_words(enum cause cause);

/* For a run that succeeded, and starts in the range. False when out of memory. */
bool causes_add(struct causes *causes, const struct run_question *question,
                const struct range *range, const struct span *span, int64_t pid, bool is_cold);
/* Looks at what went on around the runs that ended before `until_ns`. */
void causes_settle(struct causes *causes, const struct surroundings *surroundings,
                   const device_list *devices, int64_t until_ns);
/* Call once all runs are settled. */
void causes_finish(struct causes *causes, const struct runs *runs);
void causes_free(struct causes *causes);

/* The elements of inputs such as "ids[1,128] mask[1,128]". NAN if they are not known. */
double causes_input_size(const char *inputs);
/* How long a run's caller was neither on a CPU nor known to wait for one; or UNKNOWN. */
int64_t causes_blocked_ns(const struct span *span);
/* The part of a run's waiting that other sessions' threads account for. */
double causes_pool_share(const struct span *span);
