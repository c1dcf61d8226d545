/* What the join knows at one moment. Private to tasks.c, usage.c, sessions.c, pool.c and join.c. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "monitor/meter.h"
#include "monitor/queue.h"
#include "monitor/series.h"
#include "sources/source.h"

#define TASK_NAME_MAX 64

/* A meter, and the tracks that it is sampled into. */
struct usage {
    struct meter meter;
    enum track_scope scope;
    int32_t pid, tid;
    int64_t born_ns;
    /* For what was running before the recording: the OS's counters when the meter was 0. Each is
     * UNKNOWN until its first reading. */
    int64_t base_cpu_ns, base_wait_ns, base_switches;
    bool cpu_was_read;   /* from the OS's counter, which may have stood at 0 */
    size_t moving_index; /* its place in join.moving, plus 1; or 0 */
    struct series cpu, wait, switches;
};

/* The threads that work for a session, or for all sessions of a global pool. */
struct pool {
    uint64_t key;
    struct process *process;
    struct meter meter;
    struct meter callers;            /* of its runs, while it has threads */
    int32_t threads, sessions, runs; /* `runs` are those in flight */
    struct session *last_user;       /* it is charged for spinning between runs */
    uint64_t overlaps;               /* how often a run began while another was in flight */

    /* What one run would have been given, had it been in flight all along. A run's share is the
     * difference between its end and its start, however many others came and went. */
    int64_t share_cpu_ns, share_wait_ns, share_time_ns;
    int64_t dealt_cpu_ns, dealt_wait_ns, dealt_at_ns; /* how much of the meter is dealt out */

    /* For estimates, where threads are polled. */
    int64_t busy_ns;  /* time with a run in flight, since the last reading */
    double busy_rate; /* threads on a CPU while busy, at the last reading; negative if none yet */
    bool shrank;      /* a thread ended unread since the last reading */
};

struct thread {
    struct usage usage;
    enum thread_state state;
    struct process *process;
    struct pool *pool;
    struct pool *called; /* the pool that it has a run on, if it is of none itself */
    uint32_t id;
    int32_t creator_tid; /* 0 if not known */
    int64_t read_ns;     /* when it was last polled */
    char name[TASK_NAME_MAX];
};

struct session {
    struct definition *facts;
    uint32_t id; /* 0 while it is being created */
    int32_t creator_tid;
    int64_t began_ns;
    struct pool *pool;
    bool pool_is_unknown, pool_is_estimated;
    size_t runs; /* that are not yet recorded */
    int64_t released_ns;
    int64_t idle_cpu_ns;
    struct series idle;
    struct series allocated[ALLOCATION_PARTS];
};

/* A reading from before a creation or a run, which waits for the one after. */
struct allocation_step {
    uint64_t key, session;
    int64_t bytes;
    enum allocation_part part;
};

struct allocations {
    struct series total;
    struct allocation_step creation, run;
    int64_t highest; /* after a step, since the latest creation */
    int64_t restated_ns;
};

struct process {
    struct allocations allocations;
    struct usage usage;
    struct map threads;  /* by tid */
    struct map sessions; /* by key, as are the next two */
    struct map pools;
    struct map runs;
    ARRAY(struct run *) held; /* ended, and waiting for the next reading of their pool */
    uint32_t id;
    int32_t parent_pid;
    struct definition *labels; /* its target and container; or NULL */
    int64_t unseen_until_ns;   /* its context switches are missing before this */
    bool has_unread_threads;   /* from before the recording */
    char name[TASK_NAME_MAX];
};

struct join {
    const struct source_context *context;
    struct recorder *recorder;
    struct queue queue;
    int64_t now_ns;         /* activity is joined up to here */
    int64_t sampled_ns;     /* the previous sample */
    int64_t lost_until_ns;  /* context switches are missing before this */
    int64_t poll_period_ns; /* between readings of the threads, where they are polled */
    struct map processes;   /* by pid */
    struct usage target;
    struct meter pooled;          /* all pools' threads and callers */
    int64_t delay_ns;             /* that runs spent off their CPUs, in all */
    ARRAY(struct usage *) moving; /* those that may have changed since the previous sample */
    ARRAY(struct pool *) pools;
    int64_t dropped; /* for lack of memory */
};

/* Zeroed memory; or NULL, which is counted as a drop. */
void *join_allocate(struct join *join, size_t size);
