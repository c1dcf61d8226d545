#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "os/clock.h"
#include "sources/stacks/stacks.h"
#include "sources/stacks/thread_clocks.h"
#include "sources/stacks/windows/native_backends.h"
#include "sources/stacks/windows/thread_copy.h"

/* One sample stands for no more periods than this, however late it comes. */
#define MAX_WEIGHT 10
#define REFRESH_PERIOD_NS NS_PER_S

struct snapshot_process {
    struct snapshots *snapshots;
    int32_t pid;
    struct symbols *symbols;
    struct thread_clocks *clocks;
    int64_t refresh_due_ns;
};

struct snapshots {
    struct thread_copy copy;
    struct recorder *recorder;
    int64_t period_ns, due_ns;
    uint32_t random;
    ARRAY(struct snapshot_process) processes;
};

/* The thread's CPU time was then spent elsewhere, before it came here. */
static bool is_waiting(const struct stack_frame *frame)
{
    static const char *const calls[] = {
        "WaitFor",     "DelayExecution", "RemoveIoCompletion", "SignalAndWait",
        "UserMsgWait", "UserGetMessage", "UserWaitMessage",    "AlpcSendWaitReceivePort",
    };
    if (!text_starts_with(frame->function, "Nt") && !text_starts_with(frame->function, "Zw"))
        return false;
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (text_starts_with(frame->function + 2, calls[i]))
            return true;
    return false;
}

static int64_t sample_thread(void *context, int32_t tid, int64_t unsampled_ns)
{
    struct snapshot_process *process = context;
    struct snapshots *snapshots = process->snapshots;
    if (unsampled_ns < snapshots->period_ns / 2)
        return 0;
    if (!thread_copy_take(symbols_process(process->symbols), tid, &snapshots->copy)) {
        if (GetLastError() == ERROR_ACCESS_DENIED)
            recorder_unavailable(snapshots->recorder, STACKS_WHAT_SOME,
                                 "this user may not read their threads", STACKS_FIX_ADMINISTRATOR);
        return unsampled_ns;
    }
    uint64_t addresses[STACK_MAX_FRAMES];
    struct stack_frame frames[STACK_MAX_FRAMES];
    struct stack_sample sample = {
        .time_ns = os_clock_ns(),
        .weight_ns = min_i64(unsampled_ns, MAX_WEIGHT * snapshots->period_ns),
        .pid = process->pid,
        .tid = tid,
        .frames = frames,
    };
    size_t depth = symbols_unwind(process->symbols, &snapshots->copy, addresses);
    sample.frame_count = symbols_name(process->symbols, addresses, depth, frames);
    if (is_waiting(&frames[0]))
        return 0;
    recorder_stack(snapshots->recorder, &sample);
    return unsampled_ns;
}

static int64_t take_snapshots(void *state, int64_t now_ns)
{
    struct snapshots *snapshots = state;
    if (now_ns < snapshots->due_ns)
        return snapshots->due_ns;
    for (size_t i = 0; i < snapshots->processes.count; i++) {
        struct snapshot_process *process = &snapshots->processes.items[i];
        if (now_ns >= process->refresh_due_ns) {
            symbols_refresh(process->symbols, now_ns);
            process->refresh_due_ns = now_ns + REFRESH_PERIOD_NS;
        }
        thread_clocks_read(process->clocks, now_ns, sample_thread, process);
    }
    /* Uneven steps, so as not to fall in step with a program that works to a timer. */
    snapshots->random = snapshots->random * 1664525 + 1013904223;
    int64_t step_ns = snapshots->period_ns * (192 + (snapshots->random >> 25)) / 256;
    snapshots->due_ns = max_i64(snapshots->due_ns + step_ns, now_ns + step_ns / 2);
    return snapshots->due_ns;
}

static void close_process(struct snapshot_process *process)
{
    symbols_close(process->symbols);
    thread_clocks_close(process->clocks);
}

static void watch_for_snapshots(void *state, int32_t pid)
{
    struct snapshots *snapshots = state;
    struct error why = {"out of memory"};
    struct snapshot_process process = {
        .snapshots = snapshots, .pid = pid, .clocks = thread_clocks_open(pid)};
    /* One that cannot be opened at all has ended already. */
    if (!process.clocks)
        return;
    if ((process.symbols = symbols_open(pid, &why)) && ARRAY_PUSH(snapshots->processes, process))
        return;
    close_process(&process);
    recorder_unavailable(snapshots->recorder, STACKS_WHAT_SOME, why.text, STACKS_FIX_ADMINISTRATOR);
}

static void unwatch_for_snapshots(void *state, int32_t pid)
{
    struct snapshots *snapshots = state;
    for (size_t i = snapshots->processes.count; i-- > 0;)
        if (snapshots->processes.items[i].pid == pid) {
            close_process(&snapshots->processes.items[i]);
            ARRAY_SWAP_REMOVE(snapshots->processes, i);
        }
}

static void *start_snapshots(const struct source_context *context, int hz,
                             struct stack_refusal *refusal)
{
    if (!symbols_load_library(&refusal->why))
        return NULL;
    struct snapshots *snapshots = calloc(1, sizeof *snapshots);
    if (!snapshots) {
        error_no_memory(&refusal->why);
        return NULL;
    }
    snapshots->recorder = context->recorder;
    snapshots->period_ns = NS_PER_S / hz;
    return snapshots;
}

static void stop_snapshots(void *state)
{
    struct snapshots *snapshots = state;
    for (size_t i = 0; i < snapshots->processes.count; i++)
        close_process(&snapshots->processes.items[i]);
    free(snapshots->processes.items);
    free(snapshots);
}

static void probe_snapshots(const struct probe_sink *sink)
{
    struct error why;
    bool works = symbols_load_library(&why);
    const char *how = "thread snapshots, or ETW samples as administrator; named by dbghelp";
    sink->report(sink->context,
                 &(struct probe_result){STACKS_WHAT, works, works ? how : why.text, NULL});
}

const struct stack_backend snapshots_backend = {
    .kind = FRAME_NATIVE,
    .probe = probe_snapshots,
    .start = start_snapshots,
    .watch = watch_for_snapshots,
    .unwatch = unwatch_for_snapshots,
    .poll = take_snapshots,
    .stop = stop_snapshots,
};
