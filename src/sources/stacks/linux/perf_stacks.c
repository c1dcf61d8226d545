#include "sources/stacks/linux/perf_stacks.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "base/array.h"
#include "os/clock.h"
#include "sources/linux/perf_refusal.h"
#include "sources/linux/thread_listing.h"
#include "sources/stacks/linux/address_space.h"
#include "sources/stacks/linux/libdw_api.h"
#include "sources/stacks/linux/sample_rings.h"
#include "sources/stacks/stacks.h"

#define LONGEST_PAUSE_NS (50 * NS_PER_MS)
#define SWEEP_PERIOD_NS NS_PER_S
#define LISTINGS_MAX 8

struct sampled_process {
    int32_t pid;
    bool is_heir; /* it was born with its parent's events */
    bool is_gone;
    struct address_space *space;
};

struct perf_stacks {
    struct recorder *recorder;
    struct sample_rings *rings;
    struct ring_facts facts;
    struct map processes, binaries;
    /* A thread that is born while its process is being listed gets two events. By thread and ring,
     * this holds the one whose samples count. */
    struct map origins;
    int64_t sweep_due_ns;
    bool has_lost;
    struct stack_frame frames[STACK_MAX_FRAMES];
};

static struct sampled_process *add_process(struct perf_stacks *stacks, int32_t pid)
{
    struct sampled_process *process = map_get(&stacks->processes, (uint64_t)pid);
    if (process || !(process = malloc(sizeof *process)))
        return process;
    *process =
        (struct sampled_process){.pid = pid, .space = address_space_create(pid, &stacks->binaries)};
    if (process->space && map_put(&stacks->processes, (uint64_t)pid, process))
        return process;
    if (process->space)
        address_space_destroy(process->space);
    free(process);
    return NULL;
}

/* One whose birth was not seen has its mappings read. NULL when out of memory. */
static struct address_space *space_of(struct perf_stacks *stacks, int32_t pid)
{
    bool is_known = map_get(&stacks->processes, (uint64_t)pid) != NULL;
    struct sampled_process *process = add_process(stacks, pid);
    if (process && !is_known)
        address_space_read(process->space);
    return process ? process->space : NULL;
}

static uint64_t origin_key(int32_t tid, uint32_t ring)
{
    return (uint64_t)tid << 32 | ring;
}

static bool is_duplicate(struct perf_stacks *stacks, const struct ring_event *event)
{
    uint64_t key = origin_key(event->tid, event->ring);
    uintptr_t origin = (uintptr_t)map_get(&stacks->origins, key);
    if (!origin)
        map_put(&stacks->origins, key, (void *)(uintptr_t)event->origin);
    return origin && origin != (uintptr_t)event->origin;
}

static void take_sample(struct perf_stacks *stacks, const struct ring_event *event)
{
    /* A thread that is all but gone has no id. */
    if (event->pid <= 0 || event->tid <= 0 || is_duplicate(stacks, event))
        return;
    size_t count = 0;
    if (event->is_in_kernel)
        stacks->frames[count++] =
            (struct stack_frame){.function = "[kernel]", .kind = FRAME_KERNEL};
    struct address_space *space = event->has_capture ? space_of(stacks, event->pid) : NULL;
    if (space)
        count += address_space_unwind(space, &event->capture, stacks->frames + count,
                                      STACK_MAX_FRAMES - count);
    else if (!count)
        stacks->frames[count++] = (struct stack_frame){.function = "[unknown]"};
    recorder_stack(stacks->recorder, &(struct stack_sample){.time_ns = event->time_ns,
                                                            .weight_ns = stacks->facts.period_ns,
                                                            .pid = event->pid,
                                                            .tid = event->tid,
                                                            .frames = stacks->frames,
                                                            .frame_count = count});
}

static void take_task(struct perf_stacks *stacks, const struct ring_event *event)
{
    for (uint32_t ring = 0; ring < stacks->facts.count; ring++)
        map_remove(&stacks->origins, origin_key(event->tid, ring));
    if (event->kind != RING_TASK_START || event->pid != event->tid ||
        event->pid == event->parent_pid)
        return;
    const struct address_space *parent = space_of(stacks, event->parent_pid);
    struct sampled_process *child = add_process(stacks, event->pid);
    if (!parent || !child)
        return;
    child->is_heir = true;
    child->is_gone = false;
    address_space_copy(child->space, parent);
}

static void take_event(struct perf_stacks *stacks, const struct ring_event *event)
{
    struct address_space *space;
    switch (event->kind) {
    case RING_SAMPLE:
        take_sample(stacks, event);
        break;
    case RING_MAPPING:
        if ((space = space_of(stacks, event->pid)))
            address_space_map(space, &event->region);
        break;
    case RING_EXEC:
        if ((space = space_of(stacks, event->pid)))
            address_space_clear(space);
        break;
    case RING_TASK_START:
    case RING_TASK_END:
        take_task(stacks, event);
        break;
    case RING_LOSS:
        stacks->has_lost = true;
        recorder_note(stacks->recorder, &(struct note){.kind = NOTE_DROPPED,
                                                       .time_ns = event->time_ns,
                                                       .value = event->lost,
                                                       .text = "stack samples"});
        break;
    }
}

static void drain(struct perf_stacks *stacks)
{
    int64_t until_ns = os_clock_ns();
    for (struct ring_event event; sample_rings_next(stacks->rings, until_ns, &event);)
        take_event(stacks, &event);
}

static void forget_process(struct perf_stacks *stacks, struct sampled_process *process)
{
    map_remove(&stacks->processes, (uint64_t)process->pid);
    address_space_destroy(process->space);
    free(process);
}

/* A process is kept for one sweep after its end, for the samples that are still in the rings. */
static void sweep(struct perf_stacks *stacks, bool everything)
{
    ARRAY(struct sampled_process *) ended = {0};
    struct sampled_process *process;
    MAP_FOR_EACH (process, &stacks->processes) {
        if ((everything || process->is_gone) && ARRAY_PUSH(ended, process))
            continue;
        process->is_gone = kill(process->pid, 0) != 0 && errno == ESRCH;
        if (stacks->has_lost) /* news of a library may have been lost too */
            address_space_read(process->space);
    }
    stacks->has_lost = false;
    for (size_t i = 0; i < ended.count; i++)
        forget_process(stacks, ended.items[i]);
    free((void *)ended.items);
    binaries_sweep(&stacks->binaries);
}

static int64_t poll_rings(void *state, int64_t now_ns)
{
    struct perf_stacks *stacks = state;
    drain(stacks);
    if (now_ns >= stacks->sweep_due_ns) {
        sweep(stacks, false);
        stacks->sweep_due_ns = now_ns + SWEEP_PERIOD_NS;
    }
    return now_ns + min_i64(stacks->facts.fills_in_ns / 4, LONGEST_PAUSE_NS);
}

static int follow_thread(void *rings, int32_t pid, int32_t tid)
{
    (void)pid;
    return sample_rings_follow(rings, tid);
}

static void watch_process(void *state, int32_t pid)
{
    struct perf_stacks *stacks = state;
    drain(stacks);
    struct sampled_process *process = add_process(stacks, pid);
    if (process && process->is_heir)
        return;
    int cause = thread_listing_follow(pid, LISTINGS_MAX, follow_thread, stacks->rings);
    if (process)
        address_space_read(process->space);
    if (cause) {
        struct error why;
        const char *fix = perf_refusal_explain(cause, &why);
        recorder_unavailable(stacks->recorder, "some threads' " STACKS_WHAT, why.text, fix);
    }
}

static struct sample_rings *prepare(int hz, struct ring_facts *facts, struct stack_refusal *refusal)
{
    if (!REGISTERS_MASK) {
        error_set(&refusal->why, "stacks are unwound only on x86-64 and arm64");
        return NULL;
    }
    if (!libdw_load(&refusal->why)) {
        refusal->fix = "install libdw1 (on Fedora, elfutils-libs)";
        return NULL;
    }
    struct sample_rings *rings = sample_rings_open(hz, facts);
    if (!rings)
        refusal->fix = perf_refusal_explain(errno, &refusal->why);
    return rings;
}

static void *start_sampling(const struct source_context *context, int hz,
                            struct stack_refusal *refusal)
{
    struct perf_stacks *stacks = calloc(1, sizeof *stacks);
    if (!stacks) {
        error_no_memory(&refusal->why);
        return NULL;
    }
    stacks->recorder = context->recorder;
    if (!(stacks->rings = prepare(hz, &stacks->facts, refusal))) {
        free(stacks);
        return NULL;
    }
    if (!stacks->facts.sees_kernel)
        recorder_unavailable(stacks->recorder, "stacks in the kernel",
                             "time in system calls gives no samples without privilege",
                             "sudo sysctl kernel.perf_event_paranoid=1");
    return stacks;
}

static void stop_sampling(void *state)
{
    struct perf_stacks *stacks = state;
    drain(stacks);
    sample_rings_close(stacks->rings);
    sweep(stacks, true);
    map_free(&stacks->processes);
    map_free(&stacks->binaries);
    map_free(&stacks->origins);
    free(stacks);
}

static void probe(const struct probe_sink *sink)
{
    struct stack_refusal refusal = {0};
    struct ring_facts facts;
    struct sample_rings *rings = prepare(STACKS_DEFAULT_HZ, &facts, &refusal);
    struct probe_result result = {STACKS_WHAT, rings != NULL, refusal.why.text, refusal.fix};
    if (rings) {
        result.detail = facts.sees_kernel ? "perf events and libdw"
                                          : "perf events and libdw, outside the kernel";
        sample_rings_close(rings);
    }
    sink->report(sink->context, &result);
}

const struct stack_backend perf_stacks_backend = {
    .kind = FRAME_NATIVE,
    .probe = probe,
    .start = start_sampling,
    .watch = watch_process,
    .poll = poll_rings,
    .stop = stop_sampling,
};
