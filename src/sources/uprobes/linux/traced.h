/* A process that the tracer follows, and its threads. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "sources/uprobes/linux/probes.h"
#include "sources/uprobes/linux/runtime_files.h"

#define NESTED_RUNS_MAX 4

struct open_run {
    uint64_t stack, session;
    int64_t began_ns;
    int repeats; /* calls within it, on the same session */
};

struct traced_thread {
    int32_t tid, creator_tid;
    int32_t inner_tid; /* in its own namespace, once that was needed */
    int64_t born_ns;   /* 0 if it was there first */
    uint64_t pool;
    bool is_caller;
    uint64_t creating;    /* the address of the session that it is creating, or 0 */
    struct buffer copied; /* the records of bytes for its next event */
    struct open_run runs[NESTED_RUNS_MAX];
    size_t run_count;
};

struct armed_file {
    const struct runtime_file *file;
    uint64_t start, end;
};

struct traced {
    int32_t pid, parent_pid;
    int64_t born_ns;     /* 0 if it was there first */
    bool is_new_program; /* we saw its exec, so it has no older sessions */
    /* How its probes name it. `inner_pid` is 0 until it is armed. */
    struct pid_space space;
    int32_t inner_pid;
    bool has_inner_tids;
    bool lost_main_thread, is_announced;
    struct probe_links links;
    ARRAY(struct armed_file) armed;
    struct map threads;       /* by tid */
    struct map inner_threads; /* some of the same, by inner_tid */
    struct map sessions;      /* by address; each is one allocation */
    uint64_t last_key;
};

/* The namespace in which probes give the ids that we know. */
struct pid_space own_pid_space(void);

/* With its main thread. NULL when out of memory. */
struct traced *traced_create(int32_t pid);
/* Disarm it first. */
void traced_destroy(struct traced *process);
/* After an exec: only the main thread is left. */
void traced_reset(struct traced *process);

/* Sets `space` and `inner_pid`. False with errno set. */
bool traced_identify(struct traced *process, struct pid_space own);

/* Finds or adds. NULL when out of memory. */
struct traced_thread *traced_thread(struct traced *process, int32_t tid);
/* The same by the id that a probe gave. A thread that ended before its id in our namespace could be
 * read has a negative `tid`. */
struct traced_thread *traced_thread_of_probe(struct traced *process, int32_t inner_tid);
void traced_list_threads(struct traced *process);
void traced_end_thread(struct traced *process, int32_t tid);
