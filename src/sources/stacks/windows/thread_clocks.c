#include "sources/stacks/thread_clocks.h"

#include <stdlib.h>

#include "base/array.h"
#include "os/windows/cpu_time.h"
#include "sources/process/windows/native.h"

#define SWEEP_PERIOD_NS NS_PER_S

struct thread_clock {
    HANDLE handle;
    int32_t tid;
    struct cycle_meter meter;
    int64_t cpu_ns, unsampled_ns;
};

struct thread_clocks {
    HANDLE process;
    HANDLE newest; /* one of `threads`; the search for new ones goes on from it */
    ARRAY(struct thread_clock) threads;
    int64_t sweep_due_ns;
};

struct thread_clocks *thread_clocks_open(int32_t pid)
{
    struct thread_clocks *clocks = calloc(1, sizeof *clocks);
    if (clocks && (clocks->process = native_open_process(pid)))
        return clocks;
    free(clocks);
    return NULL;
}

static void meet_new_threads(struct thread_clocks *clocks)
{
    for (HANDLE next; (next = native_next_thread(clocks->process, clocks->newest));) {
        struct thread_clock thread = {
            .handle = next, .tid = (int32_t)GetThreadId(next), .cpu_ns = UNKNOWN};
        if (!ARRAY_PUSH(clocks->threads, thread)) {
            windows_close(&next);
            return;
        }
        clocks->newest = next;
    }
}

void thread_clocks_read(struct thread_clocks *clocks, int64_t now_ns, thread_clocks_visit *visit,
                        void *context)
{
    bool sweeps = now_ns >= clocks->sweep_due_ns;
    if (sweeps)
        clocks->sweep_due_ns = now_ns + SWEEP_PERIOD_NS;
    meet_new_threads(clocks);
    for (size_t i = clocks->threads.count; i-- > 0;) {
        struct thread_clock *thread = &clocks->threads.items[i];
        if (sweeps && thread->handle != clocks->newest && native_has_ended(thread->handle)) {
            windows_close(&thread->handle);
            ARRAY_SWAP_REMOVE(clocks->threads, i);
            continue;
        }
        int64_t cpu_ns = windows_thread_cpu_ns(thread->handle, &thread->meter);
        if (cpu_ns <= thread->cpu_ns)
            continue;
        if (thread->cpu_ns != UNKNOWN) {
            thread->unsampled_ns += cpu_ns - thread->cpu_ns;
            thread->unsampled_ns -= visit(context, thread->tid, thread->unsampled_ns);
        }
        thread->cpu_ns = cpu_ns;
    }
}

void thread_clocks_close(struct thread_clocks *clocks)
{
    if (!clocks)
        return;
    for (size_t i = 0; i < clocks->threads.count; i++)
        windows_close(&clocks->threads.items[i].handle);
    windows_close(&clocks->process);
    free(clocks->threads.items);
    free(clocks);
}
