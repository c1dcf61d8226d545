/* The processes and threads of a recording. Of those that ended, only the busiest are kept. */
#pragma once

#include "analysis/live.h"
#include "analysis/measure.h"
#include "base/array.h"
#include "base/map.h"
#include "timeline/metrics.h"

/* What was folded away to bound memory. */
struct omitted_tasks {
    int64_t count;
    double cpu_ns;
};

struct task_list {
    ARRAY(struct task *) kept; /* after tasks_finish(), by CPU time */
    struct omitted_tasks omitted;
};

/* A process or a thread. */
struct task {
    int64_t pid, tid, parent_pid; /* tid is 0 for a process */
    char *name;                   /* NULL if it was never defined */
    struct definition *labels;    /* a standing target's process's definition; or NULL */
    bool is_target;
    struct task_list threads;

    struct recent_rate recent_cpu;
    uint32_t id;
    uint64_t tracked_metrics;
    int references;
    bool retired, outside_range;
    struct task *process;
    struct task *older, *newer; /* live tasks with the same pid and tid */
    /* By metric. A thread has the first two alone. */
    struct measure measures[];
};

/* A brief process's tracks can come and go before it is defined, so a nameless task is held for a
 * while. */
struct held_task {
    struct task *task;
    int64_t until_ns;
};

/* One that is all zeros is empty. */
struct tasks {
    struct task_list processes;
    int64_t target_pid;
    bool threads_have[METRIC_CPU_WAIT + 1];

    struct map newest;
    ARRAY(struct held_task) nameless;
    int64_t now_ns;
    size_t kept_threads;
    bool target_seen;
};

/* Those that return bool are false when out of memory. */
bool tasks_advance(struct tasks *tasks, int64_t now_ns);
bool tasks_define(struct tasks *tasks, const struct range *range, struct entry *entry);
bool tasks_retire(struct tasks *tasks, const struct range *range, struct task *task,
                  int64_t time_ns);

/* Keeps the owner of a process's or thread's track, until tasks_release(). NULL when out of
 * memory. Call it after all of a chunk's definitions. */
struct task *tasks_hold(struct tasks *tasks, const struct definition *track, enum metric metric);
bool tasks_release(struct tasks *tasks, struct task *task);

bool tasks_finish(struct tasks *tasks);
void tasks_free(struct tasks *tasks);

/* A thread's METRIC_CPU_TIME or METRIC_CPU_WAIT; NAN when unknown. */
double tasks_thread_ns(const struct tasks *tasks, const struct task *thread, enum metric metric);
