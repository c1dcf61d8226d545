#include <stdlib.h>

#include "os/clock.h"
#include "sources/etw/windows/sample_tap.h"
#include "sources/stacks/windows/native_backends.h"
#include "sources/stacks/windows/symbols.h"

#define POLL_PERIOD_NS (100 * NS_PER_MS)
/* A sample waits in Windows's buffers, in the session's queue, and then for its stack. */
#define USUAL_DELAY_NS (2 * NS_PER_S)
#define LONGEST_DELAY_NS (10 * NS_PER_S)
/* A young process is loading its modules, and may be gone before its samples come. */
#define YOUTH_NS NS_PER_S
#define REFRESH_PERIOD_NS (500 * NS_PER_MS)

struct traced_code {
    int32_t pid;
    struct symbols *symbols;
    int64_t watched_ns, refresh_due_ns, ended_ns;
};

struct etw_stacks {
    struct recorder *recorder;
    ARRAY(struct traced_code) processes; /* oldest first */
};

static struct symbols *symbols_for(const struct etw_stacks *stacks,
                                   const struct tapped_sample *sample)
{
    for (size_t i = 0; i < stacks->processes.count; i++) {
        const struct traced_code *process = &stacks->processes.items[i];
        if (process->pid == sample->pid && sample->time_ns <= process->ended_ns)
            return process->symbols;
    }
    return NULL;
}

static void record_named(struct etw_stacks *stacks, struct tapped_samples samples)
{
    for (size_t i = 0; i < samples.all.count; i++) {
        struct tapped_sample *sample = samples.all.items[i];
        struct symbols *symbols = symbols_for(stacks, sample);
        struct stack_frame frames[STACK_MAX_FRAMES];
        if (symbols) {
            size_t count = symbols_name(symbols, sample->addresses, sample->depth, frames);
            recorder_stack(stacks->recorder,
                           &(struct stack_sample){sample->time_ns, sample->weight_ns, sample->pid,
                                                  sample->tid, frames, count});
        } else {
            samples.dropped++;
        }
        free(sample);
    }
    free(samples.all.items);
    if (samples.dropped)
        recorder_note(stacks->recorder, &(struct note){NOTE_DROPPED, os_clock_ns(), 0,
                                                       samples.dropped, "stack samples"});
}

static int64_t name_samples(void *state, int64_t now_ns)
{
    struct etw_stacks *stacks = state;
    size_t kept = 0;
    for (size_t i = 0; i < stacks->processes.count; i++) {
        struct traced_code process = stacks->processes.items[i];
        if (process.ended_ns < now_ns - LONGEST_DELAY_NS) {
            symbols_close(process.symbols);
            continue;
        }
        if (now_ns >= process.refresh_due_ns && now_ns < process.ended_ns) {
            symbols_refresh(process.symbols, now_ns);
            if (now_ns > process.watched_ns + YOUTH_NS)
                process.refresh_due_ns = now_ns + REFRESH_PERIOD_NS;
        }
        stacks->processes.items[kept++] = process;
    }
    stacks->processes.count = kept;
    record_named(stacks, sample_tap_collect());
    return now_ns + POLL_PERIOD_NS;
}

static void watch_code(void *state, int32_t pid)
{
    struct etw_stacks *stacks = state;
    struct error why = {"out of memory"};
    struct traced_code process = {pid, symbols_open(pid, &why), os_clock_ns(), 0, INT64_MAX};
    if (process.symbols && ARRAY_PUSH(stacks->processes, process))
        return;
    symbols_close(process.symbols);
    recorder_unavailable(stacks->recorder, STACKS_WHAT_SOME, why.text, "");
}

static void unwatch_code(void *state, int32_t pid)
{
    struct etw_stacks *stacks = state;
    for (size_t i = 0; i < stacks->processes.count; i++) {
        struct traced_code *process = &stacks->processes.items[i];
        if (process->pid == pid)
            process->ended_ns = min_i64(process->ended_ns, os_clock_ns());
    }
}

static void *start_etw_stacks(const struct source_context *context, int hz,
                              struct stack_refusal *refusal)
{
    if (!symbols_load_library(&refusal->why))
        return NULL;
    struct etw_stacks *stacks = calloc(1, sizeof *stacks);
    if (!stacks || !sample_tap_open(NS_PER_S / hz)) {
        error_set(&refusal->why, "no ETW session gives CPU samples");
        free(stacks);
        return NULL;
    }
    stacks->recorder = context->recorder;
    return stacks;
}

static void stop_etw_stacks(void *state)
{
    struct etw_stacks *stacks = state;
    int64_t end_ns = os_clock_ns();
    sample_tap_end_at(end_ns);
    /* At the end of a recording, the session has stopped and given everything. */
    while (sample_tap_is_flowing() && os_clock_ns() < end_ns + USUAL_DELAY_NS)
        Sleep((DWORD)(POLL_PERIOD_NS / NS_PER_MS));
    record_named(stacks, sample_tap_close());
    for (size_t i = 0; i < stacks->processes.count; i++)
        symbols_close(stacks->processes.items[i].symbols);
    free(stacks->processes.items);
    free(stacks);
}

const struct stack_backend etw_stacks_backend = {
    .kind = FRAME_NATIVE,
    .start = start_etw_stacks,
    .watch = watch_code,
    .unwatch = unwatch_code,
    .poll = name_samples,
    .stop = stop_etw_stacks,
};
