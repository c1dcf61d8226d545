/* The latest name of each process and thread, ended ones too. One that is all zeros is empty. */
#pragma once

#include "base/intern.h"
#include "timeline/records.h"

struct task_names {
    struct intern_table texts;
    struct map by_task;
};

/* One number for a thread, or with a tid of 0 for a process. */
static inline uint64_t task_names_key(int64_t pid, int64_t tid)
{
    return (uint64_t)pid << 32 | (uint32_t)tid;
}

/* Passes over other kinds of definition. False when out of memory. */
bool task_names_define(struct task_names *names, const struct definition *definition);
/* A tid of 0 names the process. "" if it is not known. */
const char *task_names_get(const struct task_names *names, int64_t pid, int64_t tid);
/* Such as "python3 (pid 7) worker (tid 9)". */
void task_names_describe(const struct task_names *names, int64_t pid, int64_t tid, char *out,
                         size_t capacity);
void task_names_free(struct task_names *names);
