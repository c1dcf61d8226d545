/* The running processes that a recording attaches to. */
#pragma once

#include "base/array.h"
#include "os/processes.h"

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

/* `text` is a pid, a name or a path. False if none is chosen, with near misses in the reason. */
bool targets_find(struct targets *targets, const char *text, bool all, struct error *error);
/* For a process that a waiter gave, which may have ended already. */
bool targets_take(struct targets *targets, int32_t pid, struct error *error);
void targets_free(struct targets *targets);
