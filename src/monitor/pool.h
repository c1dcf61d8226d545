/* Deals a thread pool's CPU time out to the runs in flight, or to spinning when there are none. */
#pragma once

#include "monitor/state.h"

/* The process's pool with this key, which is made if it is new. NULL for 0, or with no memory. */
struct pool *pool_of(struct join *join, struct process *process, uint64_t key);

/* Brings the shares up to now. Call before the number of runs in flight changes. */
void pool_deal(struct join *join, struct pool *pool);

/* After a reading of its threads, estimates how many were on a CPU while runs were in flight. The
 * result is in `busy_rate`. */
void pool_estimate(struct join *join, struct pool *pool);

/* Samples each pool's spinning, and frees those that nothing uses any more. */
void pools_sample(struct join *join);
/* Writes a session's spinning time, if it has grown. */
void pool_write_idle_time(struct join *join, struct session *session);
/* Frees a process's pools, once its sessions are gone. */
void pools_end(struct join *join, struct process *process);
