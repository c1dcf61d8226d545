/*
 * What sources see the watched program do. The monitor puts these in time order and joins them
 * into processes, threads, sessions and spans, so a source may give them late and out of order.
 */
#pragma once

#include "timeline/metrics.h"

enum activity_kind {
    /* Any source may give PROCESS_START for a process that it meets; repeats are ignored. Only
     * the process source gives PROCESS_END, for each process that it was told to watch. A zombie
     * `lingers`, and gets a second PROCESS_END when it is gone and its pid can be used again. */
    ACTIVITY_PROCESS_START, /* start; text is its name, if known */
    ACTIVITY_PROCESS_END,
    ACTIVITY_IMAGE_END,    /* the process went on to another program: its sessions are gone */
    ACTIVITY_EXEC,         /* the very moment of that: one thread is left, and text is its name */
    ACTIVITY_THREAD_START, /* start */
    ACTIVITY_THREAD_NAME,  /* text */
    ACTIVITY_THREAD_END,

    ACTIVITY_ON_CPU,
    ACTIVITY_OFF_CPU,       /* it blocked */
    ACTIVITY_PREEMPTED,     /* it is off the CPU, and waits for one */
    ACTIVITY_SWITCHES_LOST, /* some of the three above are missing from here on, until `until_ns` */

    /* Readings of the OS's own cumulative counters, in usage. */
    ACTIVITY_THREAD_USAGE, /* text is its name, if it was read */
    /* All of the process's threads have just been read, so others are gone. The next reading is
     * due at `until_ns`. */
    ACTIVITY_THREADS_READ,
    ACTIVITY_PROCESS_USAGE, /* text is its name, if it was read */
    ACTIVITY_TARGET_USAGE,  /* the whole process tree, since the recording began */

    /* A session's key is unique among its process's live sessions, and a pool's likewise. A
     * session whose pool key is 0 has no pool. */
    ACTIVITY_SESSION_BEGIN,   /* session; its facts are what is known so far */
    ACTIVITY_POOL_THREAD,     /* session.pool has the new thread `tid` */
    ACTIVITY_POOL_USAGE,      /* session.pool has used session.pool_cpu_ns in all */
    ACTIVITY_SESSION_READY,   /* session; text is the error if it failed. Inherited: no BEGIN */
    ACTIVITY_SESSION_RELEASE, /* session.key; it took until `session.until_ns`, or UNKNOWN */

    ACTIVITY_SESSION_QUERY, /* query; asks for the id of a session that is ready */

    /* A run's key is unique among its process's runs in flight. */
    ACTIVITY_RUN_BEGIN, /* run; text is the inputs' shapes, as in struct span */
    ACTIVITY_RUN_END,   /* run.key, run.thread_cpu_ns and run.failed; text is the error */

    /* memory. One with a session comes before its creation or a run, and the next with the same
     * key after that. Otherwise both are 0. */
    ACTIVITY_MEMORY,

    ACTIVITY_SAMPLE, /* the monitor's own: time to sample what has been joined */
};

/* How a session's pool gets its threads. It is read from ACTIVITY_SESSION_READY. */
enum pool_origin {
    POOL_REPORTED,     /* by ACTIVITY_POOL_THREAD */
    POOL_FROM_CREATOR, /* those that the creating thread started from `pool_since_ns` on */
    POOL_ESTIMATED,    /* as reported, but those are only the threads that may be its own */
    POOL_UNKNOWN,      /* so its runs get no CPU time */
};

#define SESSION_NOT_FOUND UINT32_MAX

struct activity {
    enum activity_kind kind;
    int32_t pid, tid;
    int64_t time_ns;
    const char *text; /* or NULL */
    union {
        struct {
            int32_t parent_pid, creator_tid; /* 0 if not known */
            bool was_running;           /* before the recording began, or before it was taken */
            int32_t claimed_parent_pid; /* by its hook, for one that ends before it is read */
            /* The monitor's own, in a lasting recording: its target and container, or NULL; and
             * since when its threads are followed. */
            const struct process_definition *labels;
            int64_t unseen_until_ns;
        } start;
        struct {
            int64_t cpu_ns, wait_ns, switches; /* each may be UNKNOWN */
        } usage;
        struct {
            uint64_t key, pool;
            /* For BEGIN and READY. The monitor fills in pid and pool_threads. */
            const struct session_definition *facts;
            int64_t until_ns, pool_cpu_ns, pool_since_ns;
            enum pool_origin pool_origin;
            bool failed;
        } session;
        struct {
            uint64_t key, session;
            /* The calling thread's own CPU clock, or UNKNOWN. It is wanted only where there are no
             * context switches. */
            int64_t thread_cpu_ns;
            enum span_call call;
            bool failed;
        } run;
        struct {
            uint64_t key;
            /* Gets the id or SESSION_NOT_FOUND. It must last until then, or until `finish`. */
            _Atomic uint32_t *answer;
        } query;
        struct {
            uint64_t key, session;
            int64_t bytes;
            enum allocation_part part;
        } memory;
        int64_t until_ns;
        bool lingers;
    };
};

/* `emit` copies what it keeps. Only the sampler's thread may call it. */
struct activity_sink {
    void (*emit)(void *context, const struct activity *activity);
    void *context;
};
