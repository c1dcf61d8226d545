/* Follows each inference, and prices it in CPU time. */
#pragma once

#include "monitor/state.h"

/* These two keep `queued->text`. */
void join_run_begin(struct join *join, struct process *process, struct queued *queued);
void join_run_end(struct join *join, struct process *process, struct queued *queued);

/* Where threads are polled: they have just been read, so the pools' time can be estimated. */
void runs_estimate(struct join *join, struct process *process);

/* The same for one pool, whose total CPU time has just been read. */
void runs_estimate_pool(struct join *join, struct process *process, uint64_t key, int64_t cpu_ns);

/* Before a chunk is written: lists the runs in flight, and holds no ended one back for long. */
void runs_checkpoint(struct join *join, struct process *process);

/* Records all that are left; those in flight are unfinished. */
void runs_end(struct join *join, struct process *process);
