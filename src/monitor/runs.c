#include "monitor/runs.h"

#include <stdlib.h>

#include "base/memory.h"
#include "monitor/pool.h"
#include "monitor/sessions.h"
#include "monitor/tasks.h"
#include "timeline/span_block.h"

/* What is held back is lost if inferspy is killed. */
#define LONGEST_HOLD_NS (100 * NS_PER_MS)
/* Before its pool's first reading, a run has no price at all. Readings are at most 1 s apart. */
#define LONGEST_FIRST_HOLD_NS (2 * NS_PER_S)

struct run {
    struct span span;
    struct session *session;
    char *inputs, *error;
    bool is_exact; /* context switches cover it, so far */
    bool overlapped;
    /* Clocks and shares at its start. */
    int64_t own_clock_ns, thread_cpu_ns, thread_wait_ns, share_cpu_ns, share_wait_ns;
    int64_t other_pools_ns;
    uint64_t overlaps;
    /* The part of the pool's share of time that is not yet priced. */
    int64_t unpriced_from_ns, unpriced_to_ns;
};

/* The calling thread's meter, if context switches show it running, as it must be. */
static const struct meter *caller_meter(const struct join *join, const struct process *process,
                                        const struct run *run)
{
    struct thread *thread = map_get(&process->threads, (uint64_t)run->span.tid);
    if (!thread || thread->state != THREAD_RUNNING)
        return NULL;
    meter_advance(&thread->usage.meter, join->now_ns);
    return &thread->usage.meter;
}

/* The CPU time so far of every pool but this one, and of their callers. */
static int64_t other_pools_cpu_ns(struct join *join, struct pool *pool)
{
    meter_advance(&join->pooled, join->now_ns);
    if (!pool)
        return join->pooled.cpu_ns;
    meter_advance(&pool->meter, join->now_ns);
    meter_advance(&pool->callers, join->now_ns);
    return join->pooled.cpu_ns - pool->meter.cpu_ns - pool->callers.cpu_ns;
}

static void set_caller(struct join *join, const struct run *run, struct pool *called)
{
    const struct pool *pool = run->session->pool;
    if (!join->context->has_switches || run->span.call == CALL_ASYNC)
        return;
    struct thread *thread = map_get(&pool->process->threads, (uint64_t)run->span.tid);
    if (thread)
        thread_call_pool(join, thread, called);
}

static void record(struct join *join, struct run *run)
{
    struct span *span = &run->span;
    if (join->context->options.process_left_out & PROCESS_FIGURE_CPU)
        span->thread_cpu_ns = span->pool_cpu_ns = UNKNOWN;
    if (span->thread_cpu_ns == UNKNOWN || span->pool_cpu_ns == UNKNOWN)
        span->attribution = ATTRIBUTION_NONE;
    span_round_costs(span);
    recorder_span(join->recorder, span);
    join_session_run_recorded(join, run->session);
    free(run->inputs);
    free(run->error);
    free(run);
}

static void leave_pool(struct join *join, struct run *run)
{
    struct pool *pool = run->session->pool;
    if (!pool)
        return;
    pool_deal(join, pool);
    set_caller(join, run, NULL);
    pool->runs--;
    run->overlapped |= pool->overlaps != run->overlaps;
    run->unpriced_to_ns = pool->share_time_ns;
}

static struct span as_unfinished(const struct join *join, const struct run *run)
{
    struct span span = run->span;
    span.outcome = OUTCOME_UNFINISHED;
    span.end_ns = max_i64(span.start_ns, join->now_ns);
    span.attribution = ATTRIBUTION_NONE;
    span.thread_cpu_ns = span.pool_cpu_ns = span.thread_wait_ns = span.pool_wait_ns = UNKNOWN;
    return span;
}

static void abandon(struct join *join, struct run *run)
{
    leave_pool(join, run);
    run->span = as_unfinished(join, run);
    record(join, run);
}

static void enter_pool(struct join *join, struct run *run, struct pool *pool)
{
    pool_deal(join, pool);
    if (pool->last_user && pool->last_user != run->session)
        pool_write_idle_time(join, pool->last_user);
    pool->last_user = run->session;
    if (pool->threads)
        set_caller(join, run, pool);
    run->overlapped = pool->runs++ > 0;
    pool->overlaps += run->overlapped;
    run->overlaps = pool->overlaps;
    run->share_cpu_ns = pool->share_cpu_ns;
    run->share_wait_ns = pool->share_wait_ns;
    run->unpriced_from_ns = pool->share_time_ns;
}

void join_run_begin(struct join *join, struct process *process, struct queued *queued)
{
    const struct activity *activity = &queued->activity;
    struct run *stale = map_remove(&process->runs, activity->run.key);
    if (stale)
        abandon(join, stale);
    struct session *session = map_get(&process->sessions, activity->run.session);
    struct run *run = session && session->id ? memory_zeroed(1, sizeof *run) : NULL;
    if (!run || !map_put(&process->runs, activity->run.key, run)) {
        join->dropped++;
        free(run);
        return;
    }
    run->session = session;
    session->runs++;
    run->inputs = queued->text;
    queued->text = NULL;
    run->span = (struct span){.kind = SPAN_INFERENCE,
                              .call = activity->run.call,
                              .session = session->id,
                              .tid = activity->tid,
                              .start_ns = activity->time_ns,
                              .inputs = run->inputs};
    run->other_pools_ns = other_pools_cpu_ns(join, session->pool);
    run->own_clock_ns = activity->run.thread_cpu_ns;
    const struct meter *caller = caller_meter(join, process, run);
    run->is_exact = caller != NULL;
    if (caller) {
        run->thread_cpu_ns = caller->cpu_ns;
        run->thread_wait_ns = caller->wait_ns;
    }
    if (session->pool)
        enter_pool(join, run, session->pool);
}

static void price_from_switches(const struct join *join, const struct process *process,
                                struct run *run)
{
    struct span *span = &run->span;
    const struct pool *pool = run->session->pool;
    const struct thread *thread = map_get(&process->threads, (uint64_t)span->tid);
    /* An asynchronous run's caller has gone on to other work; a pool's thread is counted there. */
    bool caller_counts = span->call != CALL_ASYNC && !(pool && thread && thread->pool == pool);
    const struct meter *caller = caller_meter(join, process, run);
    if (!run->is_exact || span->start_ns < max_i64(join->lost_until_ns, process->unseen_until_ns) ||
        (caller_counts && !caller)) {
        span->thread_cpu_ns = span->pool_cpu_ns = span->thread_wait_ns = span->pool_wait_ns =
            UNKNOWN;
        return;
    }
    span->thread_cpu_ns = caller_counts ? caller->cpu_ns - run->thread_cpu_ns : 0;
    span->thread_wait_ns = caller_counts ? caller->wait_ns - run->thread_wait_ns : 0;
    span->pool_cpu_ns = pool ? pool->share_cpu_ns - run->share_cpu_ns : 0;
    span->pool_wait_ns = pool ? pool->share_wait_ns - run->share_wait_ns : 0;
    bool shared = pool && pool->threads && run->overlapped;
    span->attribution = shared ? ATTRIBUTION_SHARED : ATTRIBUTION_EXACT;
    if (run->session->pool_is_estimated)
        span->attribution = ATTRIBUTION_ESTIMATED;
    if (run->session->pool_is_unknown)
        span->pool_cpu_ns = span->pool_wait_ns = UNKNOWN;
}

static void price_from_own_clock(struct run *run, int64_t own_clock_ns)
{
    struct span *span = &run->span;
    bool has_clock = run->own_clock_ns >= 0 && own_clock_ns >= run->own_clock_ns;
    if (span->call == CALL_ASYNC)
        span->thread_cpu_ns = 0;
    else
        span->thread_cpu_ns = has_clock ? own_clock_ns - run->own_clock_ns : UNKNOWN;
    span->thread_wait_ns = span->pool_wait_ns = UNKNOWN;
    span->attribution = ATTRIBUTION_ESTIMATED;
}

/* Adds the pool's time at its latest known rate. */
static void price_share(struct run *run, int64_t to_ns)
{
    double rate = run->session->pool->busy_rate;
    int64_t *cpu_ns = &run->span.pool_cpu_ns;
    if (rate < 0 && to_ns > run->unpriced_from_ns)
        *cpu_ns = UNKNOWN;
    else if (*cpu_ns != UNKNOWN)
        *cpu_ns += (int64_t)(rate * (double)(to_ns - run->unpriced_from_ns));
    run->unpriced_from_ns = to_ns;
}

static void record_estimate(struct join *join, struct run *run)
{
    price_share(run, run->unpriced_to_ns);
    record(join, run);
}

/* More than the run's own waiting would tell nothing, and take room in the recording. */
static void weigh_waiting(struct join *join, struct run *run)
{
    struct span *span = &run->span;
    if (span->thread_wait_ns == UNKNOWN)
        return;
    int64_t wait_ns = span->thread_wait_ns + max_i64(span->pool_wait_ns, 0);
    int64_t others_ns = other_pools_cpu_ns(join, run->session->pool) - run->other_pools_ns;
    span->other_pools_ns =
        run->session->pool_is_unknown ? UNKNOWN : min_i64(max_i64(others_ns, 0), wait_ns);
    join->delay_ns += wait_ns;
}

void join_run_end(struct join *join, struct process *process, struct queued *queued)
{
    const struct activity *activity = &queued->activity;
    struct run *run = map_remove(&process->runs, activity->run.key);
    if (!run)
        return;
    leave_pool(join, run);
    run->span.end_ns = max_i64(run->span.start_ns, activity->time_ns);
    run->span.outcome = activity->run.failed ? OUTCOME_FAILED : OUTCOME_OK;
    run->span.error = run->error = queued->text;
    queued->text = NULL;
    if (join->context->has_switches) {
        price_from_switches(join, process, run);
        weigh_waiting(join, run);
        record(join, run);
        return;
    }
    price_from_own_clock(run, activity->run.thread_cpu_ns);
    if (run->span.thread_cpu_ns > 0)
        join->delay_ns +=
            max_i64(run->span.end_ns - run->span.start_ns - run->span.thread_cpu_ns, 0);
    if (run->session->pool_is_unknown)
        run->span.pool_cpu_ns = UNKNOWN;
    if (run->session->facts->session.pool_threads <= 0)
        record(join, run);
    else if (!ARRAY_PUSH(process->held, run))
        record_estimate(join, run);
}

static bool is_overdue(const struct join *join, const struct run *run)
{
    bool has_rate = run->session->pool->busy_rate >= 0;
    return run->span.end_ns + (has_rate ? LONGEST_HOLD_NS : LONGEST_FIRST_HOLD_NS) < join->now_ns;
}

static void record_overdue(struct join *join, struct process *process)
{
    size_t kept = 0;
    for (size_t i = 0; i < process->held.count; i++) {
        struct run *run = process->held.items[i];
        if (is_overdue(join, run))
            record_estimate(join, run);
        else
            process->held.items[kept++] = run;
    }
    process->held.count = kept;
}

/* Both take NULL for every pool. */
static void record_held(struct join *join, struct process *process, const struct pool *pool)
{
    size_t kept = 0;
    for (size_t i = 0; i < process->held.count; i++) {
        struct run *run = process->held.items[i];
        if (!pool || run->session->pool == pool)
            record_estimate(join, run);
        else
            process->held.items[kept++] = run;
    }
    process->held.count = kept;
}

static void apply_estimate(struct join *join, struct process *process, const struct pool *pool)
{
    struct run *run;
    MAP_FOR_EACH (run, &process->runs)
        if (run->session->facts->session.pool_threads > 0 && (!pool || run->session->pool == pool))
            price_share(run, run->session->pool->share_time_ns);
    record_held(join, process, pool);
}

void runs_estimate(struct join *join, struct process *process)
{
    struct pool *pool;
    MAP_FOR_EACH (pool, &process->pools)
        pool_estimate(join, pool);
    apply_estimate(join, process, NULL);
}

void runs_estimate_pool(struct join *join, struct process *process, uint64_t key, int64_t cpu_ns)
{
    struct pool *pool = map_get(&process->pools, key);
    if (!pool)
        return;
    pool->meter.cpu_ns = max_i64(pool->meter.cpu_ns, cpu_ns);
    pool_estimate(join, pool);
    apply_estimate(join, process, pool);
}

void runs_checkpoint(struct join *join, struct process *process)
{
    record_overdue(join, process);
    const struct run *run;
    MAP_FOR_EACH (run, &process->runs) {
        struct span span = as_unfinished(join, run);
        recorder_open_span(join->recorder, &span);
    }
}

void runs_end(struct join *join, struct process *process)
{
    record_held(join, process, NULL);
    free(process->held.items);
    process->held.items = NULL;
    process->held.capacity = 0;
    struct run *run;
    MAP_FOR_EACH (run, &process->runs)
        abandon(join, run);
    map_free(&process->runs);
}
