/* One process's threads. A handle is held to each, so one that has exited can still be read. */
#pragma once

#include "formats/nt_system.h"
#include "os/windows/windows.h"
#include "sources/source.h"

/* Set `process` and `pid`, and leave the rest zero. */
struct thread_list {
    HANDLE process; /* borrowed */
    int32_t pid;
    struct map by_tid;
    HANDLE newest; /* where the search for new threads goes on */
    int64_t alive;
    int64_t cpu_ns, switches; /* summed over all that were ever read */
};

struct thread_pass {
    const struct activity_sink *sink; /* NULL to give no activity */
    int64_t now_ns, next_ns;
    bool idle;       /* the process has not run since the pass before */
    bool thorough;   /* read names too, and ask every thread whether it has exited */
    bool gives_ends; /* false where another source tells of a thread's end */
};

void thread_list_read(struct thread_list *list, const struct thread_pass *pass);
/* Takes switches, and any thread that was missed, from the system's list. */
void thread_list_compare(struct thread_list *list, const struct nt_process *listed);
void thread_list_free(struct thread_list *list);
