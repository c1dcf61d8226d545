/* Follows every process, thread and image on the machine, and passes on those that are wanted. */
#pragma once

#include "formats/kernel_event.h"
#include "sources/etw/kernel_events.h"

/* Of processes, threads and images together. What comes past it is counted as dropped. */
#define KERNEL_TASKS_MAX 1000000

struct kernel_process {
    int32_t pid, parent_pid;
    bool is_wanted;
    int64_t sampled_ns; /* its CPU time, as estimated from samples */
    char name[64];
    struct map threads; /* by tid */
    struct map images;  /* by base */
};

struct kernel_thread {
    struct kernel_process *process;
    int32_t tid, creator_tid;
    bool is_running;
    int64_t sampled_ns;
    char name[64];
};

/* One that is all zeros from `processes` on is empty. */
struct kernel_tasks {
    struct source_context *context;
    const struct kernel_events_options *options;
    struct map processes, threads; /* by id */
    struct {
        int32_t tid, pid;
    } ended[251]; /* recent threads, by tid modulo this */
    size_t count;
    int64_t dropped;
};

/* Takes an event of a process, thread, thread's name or image. */
void kernel_tasks_take(struct kernel_tasks *tasks, const struct etw_event *header,
                       const struct kernel_event *event);
/* NULL for a thread that is not known. Its process is taken up first, if it is wanted now. */
struct kernel_thread *kernel_tasks_find(struct kernel_tasks *tasks, int32_t tid, int64_t time_ns);
/* The same, but adds a thread that is not known. */
struct kernel_thread *kernel_tasks_meet(struct kernel_tasks *tasks, int32_t pid, int32_t tid,
                                        int64_t time_ns);
/* A thread runs on for a moment after its end. Its process, if that still lives; or NULL. */
struct kernel_process *kernel_tasks_owner_of_ended(const struct kernel_tasks *tasks, int32_t tid);
/* Gives the activity as that thread's, if its process is wanted. */
void kernel_tasks_emit(const struct kernel_tasks *tasks, const struct kernel_thread *thread,
                       struct activity activity);
void kernel_tasks_ask_again(struct kernel_tasks *tasks, int64_t time_ns);
void kernel_tasks_free(struct kernel_tasks *tasks);
