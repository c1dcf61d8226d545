/* The running processes that a recording attaches to. */
#pragma once

#include "base/array.h"
#include "os/processes.h"
#include "timeline/records.h"

struct target {
    int32_t pid;
    char label[160];            /* as in "python app.py (pid 12)"; text from outside */
    struct os_process *process; /* NULL for one that was passed over, or that ended at once */
};

/* One that is all zeros is empty. */
struct targets {
    ARRAY(struct target) chosen; /* oldest first */
    ARRAY(struct target) descendants;
    ARRAY(struct target) others; /* they match too, but were not asked for */
    size_t refused;              /* they were wanted, but may not be read */
    struct error refusal;        /* why, for the first of those */
    ARRAY(int32_t) pids;         /* of the chosen, and then of their descendants */
};

struct target_wish {
    const char *text; /* a pid, a name or a path */
    bool all;         /* every match, and not just the oldest */
    /* The text came in a request, so the file system is asked nothing about it. */
    bool is_remote;
};

/* False if none is chosen, with near misses in the reason. */
bool targets_find(struct targets *targets, const struct target_wish *wish, struct error *error);
/* For a process that a waiter gave, which may have ended already; or for this one. */
bool targets_take(struct targets *targets, int32_t pid, struct error *error);
void targets_free(struct targets *targets);

/* True if `pid` is one of the chosen or of their descendants, and still runs. */
bool targets_include(const struct targets *targets, int32_t pid);
/* True once each of the chosen has. */
bool targets_have_ended(const struct targets *targets);
/* How the first one ended, or that it runs on, for monitor_stop(). Its text is in `ending`. */
struct note targets_ending(const struct targets *targets, struct os_ending *ending);

/* A process that has ONNX Runtime loaded. Its text is from outside; `program` may be "". */
struct runtime_user {
    int32_t pid;
    const char *name, *label, *program;
};

/* Visits those that may be read. `user` is valid during the call. */
bool targets_each_runtime_user(void (*visit)(void *context, const struct runtime_user *user),
                               void *context, struct error *error);
