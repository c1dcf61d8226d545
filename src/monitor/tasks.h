/* Follows processes and threads: their names, their lives and who is on a CPU. */
#pragma once

#include "monitor/state.h"

void process_start(struct join *join, const struct activity *activity);
/* Takes NULL, for no change. */
void process_rename(struct join *join, struct process *process, const char *name);
void process_exec(struct join *join, struct process *process, const char *name);
/* Ends the threads that the reading at this moment did not find. */
void process_prune_threads(struct join *join, struct process *process);
/* Its sessions must be gone already. */
void process_end(struct join *join, struct process *process);

/* The thread with this id, which is started if it is new. NULL when out of memory. */
struct thread *thread_of(struct join *join, struct process *process, int32_t tid,
                         int32_t creator_tid);
/* Takes NULL, for no change. */
void thread_rename(struct join *join, struct thread *thread, const char *name);
void thread_switch(struct join *join, struct thread *thread, enum thread_state state);
/* Stops its clocks, since what it does next is not known. */
void thread_forget_state(struct join *join, struct thread *thread);
void thread_read(struct join *join, struct thread *thread, const struct activity *reading);
/* `pool` may be NULL. */
void thread_move_to_pool(struct join *join, struct thread *thread, struct pool *pool);
void thread_end(struct join *join, struct thread *thread);
/* It begins a run on `pool`, or for NULL ends one. */
void thread_call_pool(struct join *join, struct thread *thread, struct pool *pool);
