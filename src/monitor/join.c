#include "monitor/join.h"

#include <stdlib.h>

#include "base/memory.h"
#include "monitor/allocations.h"
#include "monitor/pool.h"
#include "monitor/runs.h"
#include "monitor/sessions.h"
#include "monitor/tasks.h"
#include "monitor/usage.h"

void *join_allocate(struct join *join, size_t size)
{
    void *memory = memory_zeroed(1, size);
    join->dropped += !memory;
    return memory;
}

struct join *join_create(const struct source_context *context, int64_t start_ns)
{
    struct join *join = memory_allocate(sizeof *join);
    if (join)
        *join = (struct join){.context = context,
                              .recorder = context->recorder,
                              .now_ns = start_ns,
                              .sampled_ns = start_ns,
                              .poll_period_ns = context->sample_period_ns,
                              .target = {.scope = SCOPE_TARGET, .born_ns = start_ns}};
    return join;
}

void join_add(struct join *join, const struct activity *activity)
{
    join->dropped += !queue_push(&join->queue, activity);
}

static void end_image(struct join *join, struct process *process)
{
    runs_end(join, process);
    sessions_end(join, process);
    allocations_end_process(join, process);
}

static void end_process(struct join *join, struct process *process)
{
    end_image(join, process);
    process_end(join, process);
}

static void lose_switches(struct join *join, int64_t until_ns)
{
    join->lost_until_ns = max_i64(join->lost_until_ns, until_ns);
    struct process *process;
    struct thread *thread;
    MAP_FOR_EACH (process, &join->processes)
        MAP_FOR_EACH (thread, &process->threads)
            thread_forget_state(join, thread);
}

static void apply_to_thread(struct join *join, struct process *process,
                            const struct activity *activity)
{
    int32_t creator_tid = activity->kind == ACTIVITY_THREAD_START ? activity->start.creator_tid : 0;
    struct thread *thread = thread_of(join, process, activity->tid, creator_tid);
    if (!thread)
        return;
    if (creator_tid)
        thread->creator_tid = creator_tid;
    switch (activity->kind) {
    case ACTIVITY_ON_CPU:
        thread_switch(join, thread, THREAD_RUNNING);
        break;
    case ACTIVITY_OFF_CPU:
        thread_switch(join, thread, THREAD_BLOCKED);
        break;
    case ACTIVITY_PREEMPTED:
        thread_switch(join, thread, THREAD_WAITING);
        break;
    case ACTIVITY_THREAD_NAME:
        thread_rename(join, thread, activity->text);
        break;
    case ACTIVITY_THREAD_USAGE:
        thread_read(join, thread, activity);
        break;
    case ACTIVITY_POOL_THREAD:
        thread_move_to_pool(join, thread, pool_of(join, process, activity->session.pool));
        break;
    case ACTIVITY_THREAD_END:
        thread_end(join, thread);
        break;
    default:
        break;
    }
}

static void apply_to_process(struct join *join, struct process *process, struct queued *queued)
{
    const struct activity *activity = &queued->activity;
    switch (activity->kind) {
    case ACTIVITY_PROCESS_END:
        end_process(join, process);
        break;
    case ACTIVITY_IMAGE_END:
        end_image(join, process);
        break;
    case ACTIVITY_EXEC:
        end_image(join, process);
        process_exec(join, process, activity->text);
        break;
    case ACTIVITY_PROCESS_USAGE:
        usage_raise_cpu(join, &process->usage, activity->usage.cpu_ns);
        process_rename(join, process, activity->text);
        break;
    case ACTIVITY_THREADS_READ:
        join->poll_period_ns = max_i64(1, activity->until_ns - activity->time_ns);
        process_prune_threads(join, process);
        if (!join->context->has_switches)
            runs_estimate(join, process);
        break;
    case ACTIVITY_POOL_USAGE:
        if (!join->context->has_switches)
            runs_estimate_pool(join, process, activity->session.pool,
                               activity->session.pool_cpu_ns);
        break;
    case ACTIVITY_SESSION_BEGIN:
        join_session_begin(join, process, queued);
        break;
    case ACTIVITY_SESSION_READY:
        join_session_ready(join, process, queued);
        break;
    case ACTIVITY_SESSION_RELEASE:
        join_session_release(join, process, activity);
        break;
    case ACTIVITY_SESSION_QUERY:
        join_session_answer(process, activity);
        break;
    case ACTIVITY_MEMORY:
        allocations_take(join, process, activity);
        break;
    case ACTIVITY_RUN_BEGIN:
        join_run_begin(join, process, queued);
        break;
    case ACTIVITY_RUN_END:
        join_run_end(join, process, queued);
        break;
    default:
        apply_to_thread(join, process, activity);
    }
}

static void apply(struct join *join, struct queued *queued)
{
    const struct activity *activity = &queued->activity;
    join->now_ns = max_i64(join->now_ns, activity->time_ns);
    struct process *process;
    switch (activity->kind) {
    case ACTIVITY_SAMPLE:
        usage_sample_all(join);
        pools_sample(join);
        join->sampled_ns = join->now_ns;
        break;
    case ACTIVITY_TARGET_USAGE:
        usage_raise_cpu(join, &join->target, activity->usage.cpu_ns);
        break;
    case ACTIVITY_SWITCHES_LOST:
        lose_switches(join, activity->until_ns);
        break;
    case ACTIVITY_PROCESS_START:
        process_start(join, activity);
        break;
    default:
        process = map_get(&join->processes, (uint64_t)activity->pid);
        if (process)
            apply_to_process(join, process, queued);
        else
            join->dropped += activity->kind == ACTIVITY_RUN_BEGIN;
    }
}

void join_advance(struct join *join, int64_t until_ns)
{
    for (struct queued queued; queue_pop(&join->queue, until_ns, &queued); queued_free(&queued))
        apply(join, &queued);
    ARRAY_TRIM(join->queue.heap);
    if (!join->dropped)
        return;
    recorder_note(join->recorder, &(struct note){.kind = NOTE_DROPPED,
                                                 .time_ns = join->now_ns,
                                                 .value = join->dropped,
                                                 .text = "events that could not be joined"});
    join->dropped = 0;
}

int64_t join_run_delay_ns(const struct join *join)
{
    return join->delay_ns;
}

void join_checkpoint(struct join *join)
{
    struct process *process;
    MAP_FOR_EACH (process, &join->processes)
        runs_checkpoint(join, process);
}

void join_finish(struct join *join, int64_t end_ns)
{
    if (!join)
        return;
    join_advance(join, end_ns);
    join->now_ns = max_i64(join->now_ns, end_ns);
    struct process *process;
    /* Each removal may move a later entry into the slot that was just visited. */
    for (size_t position = 0; (process = map_next(&join->processes, &position)); position--)
        end_process(join, process);
    usage_retire(join, &join->target);
    queue_free(&join->queue);
    map_free(&join->processes);
    free(join->moving.items);
    free(join->pools.items);
    free(join);
}
