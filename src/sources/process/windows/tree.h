/* The target and its descendants. The thread source finds them, and the process source reads them
 * and lets them go. A handle is held to each, so a reused pid is never mistaken for it. */
#pragma once

#include "os/cycle_meter.h"
#include "sources/process/windows/abilities.h"
#include "sources/process/windows/job.h"
#include "sources/process/windows/thread_list.h"
#include "sources/track_set.h"

struct member {
    HANDLE handle;
    int32_t pid, parent_pid;
    int64_t created; /* as a FILETIME */
    char name[64];
    bool in_job;
    bool has_ended; /* and its threads were read one last time */
    struct cycle_meter meter;
    int64_t cpu_ns;        /* or UNKNOWN */
    int64_t passed_cpu_ns; /* that, at the latest pass over its threads */
    int64_t missed_cpu_ns; /* without cycles: what its threads used after their last readings */
    struct thread_list threads;
    struct track_set switches;
};

struct process_tree {
    struct source_context *context;
    bool can[ABILITIES];
    int32_t target_pid;
    struct job job;      /* closed when attaching, since a process can never leave one */
    int64_t attached;    /* as a FILETIME, or 0: older children are not followed */
    struct map members;  /* by pid */
    struct map departed; /* by pid: a mark of when the last one with it was created */
    int64_t seen_in_job;
    struct ledger ledger;
};

/* Takes in a process that is known to have existed at `since_ns`. The first is the target. NULL if
 * it has gone, or cannot be read. UNKNOWN is for one that is older than the recording. */
struct member *tree_watch(struct process_tree *tree, int32_t pid, int64_t since_ns);
/* Takes in the processes that have joined the job. */
void tree_take_arrivals(struct process_tree *tree);
/* Takes in a process from the system's list, if it is a member's child that left the job. */
struct member *tree_take_listed(struct process_tree *tree, const struct nt_process *listed);
/* Takes in a process, and those between, if it descends from a member. False if it is none. */
bool tree_take_descendant(struct process_tree *tree, int32_t pid);
/* Brings the ledger up to date. With `take_arrivals` false, new processes count as unseen. */
void tree_settle(struct process_tree *tree, bool take_arrivals);

void tree_release(struct process_tree *tree, struct member *member);
void tree_close(struct process_tree *tree);
