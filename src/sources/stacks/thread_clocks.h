/* Tells which threads of a process are using CPU time, for a sampler that has only a wall clock. */
#pragma once

#include "base/common.h"

/* Called for a thread that has run since the last reading, with its CPU time that no sample stands
 * for yet. Returns how much of that it has now dealt with. */
typedef int64_t thread_clocks_visit(void *context, int32_t tid, int64_t unsampled_ns);

struct thread_clocks;

/* NULL if the process cannot be read. */
struct thread_clocks *thread_clocks_open(int32_t pid);
/* Threads are counted from the first reading that finds them. */
void thread_clocks_read(struct thread_clocks *clocks, int64_t now_ns, thread_clocks_visit *visit,
                        void *context);
/* Takes NULL. */
void thread_clocks_close(struct thread_clocks *clocks);
