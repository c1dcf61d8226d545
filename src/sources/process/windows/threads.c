/* Finds the target's processes and threads, and reads their CPU time. */
#include "sources/process/process.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "os/clock.h"
#include "os/windows/cpu_time.h"
#include "os/windows/processes.h"
#include "sources/process/reading.h"
#include "sources/process/windows/native.h"
#include "sources/process/windows/tree.h"

#define THOROUGH_PERIOD_NS (100 * NS_PER_MS)
#define THOROUGH_PASSES 10
/* The monitor compares a pool's time with its runs' between two readings, so times that move in
 * clock ticks are given only this often. */
#define COARSE_PERIOD_NS (50 * NS_PER_MS)

/* The system's list grows with all of the machine's threads, so it is read off the sampler's
 * thread, and seldom enough to take about 0.2% of a core. Without cycles, CPU time depends on it,
 * and without a job, finding children does. */
#define FIRST_LIST_NS (200 * NS_PER_MS)
#define LIST_PERIOD_NS NS_PER_S
#define FAST_LIST_PERIOD_NS (250 * NS_PER_MS)
#define SLOWEST_LIST_NS (10 * NS_PER_S)
#define LIST_DUTY 500

struct threads {
    struct process_tree tree;
    struct lane read_lane, give_lane, thorough_lane;
    struct track_set switches;
    int64_t switch_count;

    /* The sampler's while `list_is_ready`, and otherwise the background thread's. */
    struct buffer list;
    int64_t listed_ns, list_period_ns;
    atomic_bool list_is_ready;
};

static int64_t background(void *state, int64_t now_ns)
{
    struct threads *threads = state;
    if (atomic_load(&threads->list_is_ready))
        return now_ns + FIRST_LIST_NS;
    if (!threads->listed_ns) {
        threads->listed_ns = now_ns;
        return now_ns + FIRST_LIST_NS;
    }
    struct cycle_meter meter = {0};
    int64_t began_ns = windows_thread_cpu_ns(GetCurrentThread(), &meter);
    bool listed = windows_list_processes(&threads->list);
    int64_t cost_ns = windows_thread_cpu_ns(GetCurrentThread(), &meter) - began_ns;
    int64_t step_ns = threads->tree.context->program ? LIST_PERIOD_NS : FAST_LIST_PERIOD_NS;
    int64_t period_ns =
        threads->tree.can[CAN_CYCLES]
            ? min_i64((1 + cost_ns * LIST_DUTY / step_ns) * step_ns, SLOWEST_LIST_NS)
            : FAST_LIST_PERIOD_NS;
    threads->listed_ns = now_ns;
    threads->list_period_ns = period_ns;
    atomic_store(&threads->list_is_ready, listed);
    return now_ns + period_ns;
}

static void take_list(struct threads *threads)
{
    struct process_tree *tree = &threads->tree;
    bool counts_switches = tree->can[CAN_SWITCHES] && !tree->context->has_switches;
    struct nt_process listed;
    for (size_t at = 0; nt_process_next(threads->list.bytes, threads->list.size, &at, &listed);) {
        struct member *member = tree_take_listed(tree, &listed);
        if (!member || member->has_ended)
            continue;
        struct thread_list *own = &member->threads;
        int64_t before = own->switches;
        thread_list_compare(own, &listed);
        threads->switch_count += own->switches - before;
        if (counts_switches)
            track_set_put(&member->switches, METRIC_CONTEXT_SWITCHES, threads->list_period_ns,
                          threads->listed_ns, own->switches);
        if (tree->can[CAN_CYCLES])
            continue;
        /* Read after the list was, the threads' sum lacks only what can no longer be read. */
        thread_list_read(own, &(struct thread_pass){.gives_ends = !tree->context->has_switches});
        member->missed_cpu_ns = max_i64(member->missed_cpu_ns, listed.cpu_ns - own->cpu_ns);
    }
    if (counts_switches)
        track_set_put(&threads->switches, METRIC_CONTEXT_SWITCHES, threads->list_period_ns,
                      threads->listed_ns, threads->switch_count);
    atomic_store(&threads->list_is_ready, false);
}

/* `pass` is NULL when the threads are not due. */
static void read_member(const struct process_tree *tree, struct member *member,
                        const struct thread_pass *pass)
{
    int64_t cpu_ns = windows_process_cpu_ns(member->handle, &member->meter);
    if (pass) {
        struct thread_pass own = *pass;
        own.idle =
            windows_cycle_kind() == CYCLES_STEADY && cpu_ns > 0 && cpu_ns == member->passed_cpu_ns;
        member->passed_cpu_ns = cpu_ns;
        thread_list_read(&member->threads, &own);
    }
    /* Wine gives no thread's time once it has exited, so 0 says nothing of one that has. */
    int64_t summed_ns = member->threads.cpu_ns + member->missed_cpu_ns;
    if (!tree->can[CAN_CYCLES] && (summed_ns || member->threads.alive))
        cpu_ns = summed_ns;
    member->cpu_ns = max_i64(member->cpu_ns, cpu_ns);
}

static void pace_lanes(struct threads *threads, int64_t count)
{
    const struct source_context *context = threads->tree.context;
    int64_t period_ns = process_reader_details_period_ns(context, count);
    period_ns = threads->read_lane.period_ns = lane_every(context, period_ns).period_ns;
    int64_t give_ns = windows_cycle_kind() == CYCLES_STEADY ? 0 : COARSE_PERIOD_NS;
    threads->give_lane.period_ns = lane_every(context, max_i64(period_ns, give_ns)).period_ns;
    /* At a low sampling rate, every pass can afford to be thorough. */
    int64_t thorough_ns = period_ns > context->sample_period_ns ? THOROUGH_PASSES * period_ns : 0;
    threads->thorough_lane.period_ns =
        lane_every(context, max_i64(THOROUGH_PERIOD_NS, min_i64(thorough_ns, NS_PER_S))).period_ns;
}

static void read_members(struct threads *threads, const struct tick *tick)
{
    struct source_context *context = threads->tree.context;
    bool is_due = lane_is_due(&threads->read_lane, tick);
    bool wanted = !context->has_switches || context->threads_need_reading;
    bool gives = is_due && wanted && lane_is_due(&threads->give_lane, tick);
    struct thread_pass pass = {.sink = gives ? &context->activity : NULL,
                               .now_ns = tick->now_ns,
                               .next_ns = tick->now_ns + threads->give_lane.period_ns,
                               .thorough = is_due && lane_is_due(&threads->thorough_lane, tick),
                               .gives_ends = !context->has_switches};
    struct thread_pass last = pass;
    last.sink = context->has_switches ? NULL : &context->activity;
    last.thorough = true;
    if (gives)
        context->threads_need_reading = false;

    int64_t count = 0;
    bool target_ended = false;
    struct member *member;
    MAP_FOR_EACH (member, &threads->tree.members) {
        if (member->has_ended)
            continue;
        member->has_ended = native_has_ended(member->handle);
        read_member(&threads->tree, member, member->has_ended ? &last : is_due ? &pass : NULL);
        if (member->has_ended)
            track_set_retire(&member->switches, tick->now_ns);
        target_ended |= member->has_ended && member->pid == threads->tree.target_pid;
        count += member->threads.alive;
    }
    /* The target's last reading carries the ledger. */
    if (target_ended)
        tree_settle(&threads->tree, !tick->last);
    if (is_due)
        pace_lanes(threads, count);
}

static void sample(void *state, const struct tick *tick)
{
    struct threads *threads = state;
    if (tick->still)
        return;
    /* A process that is found on the last tick would never be read. */
    if (tick->drain)
        tree_settle(&threads->tree, !tick->last);
    else
        tree_take_arrivals(&threads->tree);
    if (!tick->last && atomic_load(&threads->list_is_ready))
        take_list(threads);
    if (tick->sample)
        read_members(threads, tick);
}

static void *open_threads(struct source_context *context, struct error *error)
{
    struct threads *threads = calloc(1, sizeof *threads);
    if (!threads) {
        error_no_memory(error);
        return NULL;
    }
    threads->tree.context = context;
    threads->switches = (struct track_set){.recorder = context->recorder, .source = "process list"};
    abilities_test(threads->tree.can);
    pace_lanes(threads, 0);
    context->process_tree = &threads->tree;
    return threads;
}

static void report_lacks(const struct process_tree *tree)
{
    const struct source_context *context = tree->context;
    if (!context->program)
        recorder_unavailable(context->recorder, ability_describe(CAN_JOB_TOTALS, false).what,
                             "a running program is not put in a job, so a child that ends between "
                             "two readings of the process list is missed",
                             "start the program with inferspy run");
    for (enum ability ability = 0; ability < ABILITIES; ability++) {
        struct probe_result lack = ability_describe(ability, false);
        if (!tree->can[ability] && !(ability == CAN_SWITCHES && context->has_switches))
            recorder_unavailable(context->recorder, lack.what, lack.detail, lack.fix);
    }
    if (!context->has_switches)
        recorder_unavailable(context->recorder, "waiting time",
                             "only a trace of context switches shows how long a thread waits "
                             "for a CPU",
                             "run with --etw, as an administrator");
}

/* The first readings are what later ones count from, so they must know every thread. */
static void list_at_once(struct threads *threads)
{
    threads->listed_ns = os_clock_ns();
    threads->list_period_ns = FAST_LIST_PERIOD_NS;
    atomic_store(&threads->list_is_ready, windows_list_processes(&threads->list));
}

static void watch(void *state, int32_t pid, int64_t since_ns)
{
    struct threads *threads = state;
    struct process_tree *tree = &threads->tree;
    if (!tree->target_pid) {
        threads->switches.born_ns = since_ns;
        if (!tree->context->thread_source)
            tree->context->thread_source =
                tree->can[CAN_CYCLES] ? "cycle count polling" : "thread time polling";
        report_lacks(tree);
        if (since_ns == UNKNOWN)
            list_at_once(threads);
    }
    /* A thread with no name of its own takes its process's, so that must come first. */
    const struct member *member = tree_watch(tree, pid, since_ns);
    const struct activity_sink *sink = &tree->context->activity;
    if (member && *member->name)
        sink->emit(sink->context,
                   &(struct activity){.kind = ACTIVITY_PROCESS_USAGE,
                                      .pid = pid,
                                      .time_ns = max_i64(since_ns, tree->context->start_ns),
                                      .text = member->name,
                                      .usage = {UNKNOWN, UNKNOWN, UNKNOWN}});
}

static void close_threads(void *state)
{
    struct threads *threads = state;
    threads->tree.context->process_tree = NULL;
    tree_close(&threads->tree);
    buffer_free(&threads->list);
    free(threads);
}

const struct source threads_source = {
    .name = "thread counters",
    .open = open_threads,
    .watch = watch,
    .sample = sample,
    .background = background,
    .close = close_threads,
};
