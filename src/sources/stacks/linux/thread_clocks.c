#include "sources/stacks/thread_clocks.h"

#include <stdlib.h>

#include "base/array.h"
#include "formats/proc_task.h"
#include "sources/linux/kernel_file.h"

#define LISTING_PERIOD_NS (50 * NS_PER_MS)
/* After this long without running, a thread is read only at each listing. */
#define ASLEEP_NS NS_PER_S

struct thread_clock {
    int32_t tid;
    int descriptor;
    int64_t cpu_ns, unsampled_ns, ran_at_ns;
};

struct thread_clocks {
    int32_t pid;
    ARRAY(struct thread_clock) threads;
    int64_t listing_due_ns;
};

struct thread_clocks *thread_clocks_open(int32_t pid)
{
    struct thread_clocks *clocks = calloc(1, sizeof *clocks);
    if (clocks)
        clocks->pid = pid;
    return clocks;
}

static void meet_thread(void *context, int32_t tid)
{
    struct thread_clocks *clocks = context;
    for (size_t i = 0; i < clocks->threads.count; i++)
        if (clocks->threads.items[i].tid == tid)
            return;
    int descriptor = kernel_file_open("/proc/%d/task/%d/schedstat", clocks->pid, tid);
    if (descriptor >= 0 &&
        !ARRAY_PUSH(clocks->threads, (struct thread_clock){tid, descriptor, UNKNOWN, 0, 0}))
        kernel_file_close(&descriptor);
}

void thread_clocks_read(struct thread_clocks *clocks, int64_t now_ns, thread_clocks_visit *visit,
                        void *context)
{
    bool lists = now_ns >= clocks->listing_due_ns;
    if (lists) {
        kernel_folder_each_number(kernel_file_open("/proc/%d/task", clocks->pid), meet_thread,
                                  clocks);
        clocks->listing_due_ns = now_ns + LISTING_PERIOD_NS;
    }
    for (size_t i = clocks->threads.count; i-- > 0;) {
        struct thread_clock *thread = &clocks->threads.items[i];
        if (!lists && now_ns - thread->ran_at_ns > ASLEEP_NS)
            continue;
        char text[96];
        struct proc_schedstat reading;
        if (kernel_file_read(thread->descriptor, text, sizeof text) <= 0 ||
            !proc_schedstat_parse(text, &reading)) {
            kernel_file_close(&thread->descriptor);
            ARRAY_SWAP_REMOVE(clocks->threads, i);
            continue;
        }
        if (reading.cpu_ns <= thread->cpu_ns)
            continue;
        if (thread->cpu_ns != UNKNOWN) {
            thread->unsampled_ns += reading.cpu_ns - thread->cpu_ns;
            thread->unsampled_ns -= visit(context, thread->tid, thread->unsampled_ns);
        }
        thread->cpu_ns = reading.cpu_ns;
        thread->ran_at_ns = now_ns;
    }
}

void thread_clocks_close(struct thread_clocks *clocks)
{
    if (!clocks)
        return;
    for (size_t i = 0; i < clocks->threads.count; i++)
        kernel_file_close(&clocks->threads.items[i].descriptor);
    free(clocks->threads.items);
    free(clocks);
}
