#include "monitor/tasks.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "monitor/usage.h"
#include "timeline/schema.h"

#define CUT_NAME_BYTES 15

static struct usage usage_from_now(const struct join *join, enum track_scope scope, int32_t pid,
                                   int32_t tid)
{
    return (struct usage){.scope = scope, .pid = pid, .tid = tid, .born_ns = join->now_ns};
}

/* True if that changed the name. */
static bool set_name(char name[TASK_NAME_MAX], const char *wanted)
{
    char valid[TASK_NAME_MAX];
    if (!wanted)
        return false;
    size_t length = text_copy(valid, sizeof valid, wanted);
    if (strcmp(valid, name) == 0)
        return false;
    memcpy(name, valid, length + 1);
    return true;
}

static uint32_t define_process(struct join *join, const struct process *process)
{
    struct definition definition = {.kind = DEFINITION_PROCESS, .id = process->id};
    if (process->labels)
        definition.process = process->labels->process;
    definition.process.pid = process->usage.pid;
    definition.process.parent_pid = process->parent_pid ? process->parent_pid : UNKNOWN;
    definition.process.name = process->name;
    return recorder_define(join->recorder, &definition);
}

static uint32_t define_thread(struct join *join, const struct thread *thread)
{
    return recorder_define(
        join->recorder,
        &(struct definition){.kind = DEFINITION_THREAD,
                             .id = thread->id,
                             .thread = {thread->usage.pid, thread->usage.tid, thread->name}});
}

void process_start(struct join *join, const struct activity *activity)
{
    int32_t parent_pid = activity->start.parent_pid;
    struct process *process = map_get(&join->processes, (uint64_t)activity->pid);
    if (process) {
        if (!process->parent_pid && parent_pid && process->id) {
            process->parent_pid = parent_pid;
            define_process(join, process);
        }
        return;
    }
    process = join_allocate(join, sizeof *process);
    if (!process || !map_put(&join->processes, (uint64_t)activity->pid, process)) {
        free(process);
        return;
    }
    process->usage = usage_from_now(join, SCOPE_PROCESS, activity->pid, 0);
    process->has_unread_threads = activity->start.was_running;
    if (activity->start.was_running) {
        usage_count_from_first_reading(&process->usage);
        if (join->processes.count == 1 && !join->target.meter.cpu_ns)
            usage_count_from_first_reading(&join->target);
    }
    process->parent_pid = parent_pid;
    const struct process *parent = map_get(&join->processes, (uint64_t)parent_pid);
    set_name(process->name, activity->text || !parent ? activity->text : parent->name);
    const struct process_definition *labels = activity->start.labels;
    if (!labels && parent && parent->labels)
        labels = &parent->labels->process;
    if (labels)
        process->labels =
            definition_copy(&(struct definition){.kind = DEFINITION_PROCESS, .process = *labels});
    process->unseen_until_ns = activity->start.unseen_until_ns;
    process->id = define_process(join, process);
}

void process_rename(struct join *join, struct process *process, const char *name)
{
    if (set_name(process->name, name) && process->id)
        define_process(join, process);
}

static void release_thread(struct join *join, struct thread *thread)
{
    thread_forget_state(join, thread);
    thread_move_to_pool(join, thread, NULL);
    usage_retire(join, &thread->usage);
    recorder_retire(join->recorder, thread->id, join->now_ns);
    free(thread);
}

static void end_threads_unless(struct join *join, struct process *process,
                               bool (*stays)(const struct join *, const struct thread *))
{
    struct thread *thread;
    for (size_t position = 0; (thread = map_next(&process->threads, &position));) {
        if (stays && stays(join, thread))
            continue;
        thread_end(join, thread);
        position--; /* the removal may have moved a later entry into this slot */
    }
}

static bool is_main_thread(const struct join *join, const struct thread *thread)
{
    (void)join;
    return thread->usage.tid == thread->usage.pid;
}

void process_exec(struct join *join, struct process *process, const char *name)
{
    /* A thread that calls exec takes over the main thread's id, and its own never ends. */
    end_threads_unless(join, process, is_main_thread);
    struct thread *survivor = thread_of(join, process, process->usage.pid, 0);
    if (!survivor)
        return;
    thread_switch(join, survivor, THREAD_RUNNING);
    thread_rename(join, survivor, name);
}

static bool was_just_read(const struct join *join, const struct thread *thread)
{
    return thread->read_ns == join->now_ns;
}

void process_prune_threads(struct join *join, struct process *process)
{
    end_threads_unless(join, process, was_just_read);
    process->has_unread_threads = false;
}

void process_end(struct join *join, struct process *process)
{
    end_threads_unless(join, process, NULL);
    usage_retire(join, &process->usage);
    recorder_retire(join->recorder, process->id, join->now_ns);
    map_remove(&join->processes, (uint64_t)process->usage.pid);
    map_free(&process->threads);
    free(process->labels);
    free(process);
}

struct thread *thread_of(struct join *join, struct process *process, int32_t tid,
                         int32_t creator_tid)
{
    struct thread *thread = map_get(&process->threads, (uint64_t)tid);
    if (thread)
        return thread;
    thread = join_allocate(join, sizeof *thread);
    if (!thread || !map_put(&process->threads, (uint64_t)tid, thread)) {
        free(thread);
        return NULL;
    }
    thread->usage = usage_from_now(join, SCOPE_THREAD, process->usage.pid, tid);
    if (!join->context->has_switches) /* it may have run since the previous reading */
        thread->usage.born_ns =
            max_i64(process->usage.born_ns, join->now_ns - join->poll_period_ns);
    if (process->has_unread_threads && !creator_tid)
        usage_count_from_first_reading(&thread->usage);
    thread->process = process;
    const struct thread *creator = map_get(&process->threads, (uint64_t)creator_tid);
    set_name(thread->name, creator ? creator->name : process->name);
    thread->id = define_thread(join, thread);
    return thread;
}

void thread_rename(struct join *join, struct thread *thread, const char *name)
{
    if (set_name(thread->name, name) && thread->id)
        define_thread(join, thread);
    /* A thread's name is cut shorter than its process's. */
    if (is_main_thread(join, thread) && name &&
        !(strlen(name) >= CUT_NAME_BYTES && text_starts_with(thread->process->name, name)))
        process_rename(join, thread->process, name);
}

static void shift(struct join *join, struct thread *thread, enum thread_state state, int switches)
{
    struct usage *usages[] = {&thread->usage, &thread->process->usage, &join->target};
    for (size_t i = 0; i < COUNT_OF(usages); i++) {
        meter_shift(&usages[i]->meter, thread->state, state, join->now_ns);
        usages[i]->meter.switches += switches;
        usage_touch(join, usages[i]);
    }
    if (thread->pool)
        meter_shift(&thread->pool->meter, thread->state, state, join->now_ns);
    if (thread->called)
        meter_shift(&thread->called->callers, thread->state, state, join->now_ns);
    if (thread->pool || thread->called)
        meter_shift(&join->pooled, thread->state, state, join->now_ns);
    thread->state = state;
}

void thread_switch(struct join *join, struct thread *thread, enum thread_state state)
{
    /* A thread that starts while we attach may be followed twice over. */
    if (state != thread->state)
        shift(join, thread, state, state != THREAD_RUNNING);
}

void thread_forget_state(struct join *join, struct thread *thread)
{
    if (thread->state != THREAD_BLOCKED)
        shift(join, thread, THREAD_BLOCKED, 0);
}

void thread_read(struct join *join, struct thread *thread, const struct activity *reading)
{
    struct meter *own = &thread->usage.meter;
    meter_advance(own, join->now_ns);
    int64_t more_cpu_ns =
        usage_lead(reading->usage.cpu_ns, own->cpu_ns, &thread->usage.base_cpu_ns);
    int64_t more_wait_ns =
        usage_lead(reading->usage.wait_ns, own->wait_ns, &thread->usage.base_wait_ns);
    int64_t more_switches =
        usage_lead(reading->usage.switches, own->switches, &thread->usage.base_switches);
    thread->read_ns = join->now_ns;
    thread_rename(join, thread, reading->text);
    if (!more_cpu_ns && !more_wait_ns && !more_switches)
        return;

    /* A process's CPU time is not summed from these: it has readings of its own. */
    own->cpu_ns += more_cpu_ns;
    if (thread->pool && !join->context->has_switches)
        thread->pool->meter.cpu_ns += more_cpu_ns;
    struct usage *usages[] = {&thread->usage, &thread->process->usage, &join->target};
    for (size_t i = 0; i < COUNT_OF(usages); i++) {
        usages[i]->meter.wait_ns += more_wait_ns;
        usages[i]->meter.switches += more_switches;
        usage_touch(join, usages[i]);
    }
}

void thread_call_pool(struct join *join, struct thread *thread, struct pool *pool)
{
    if (thread->called) {
        meter_shift(&thread->called->callers, thread->state, THREAD_BLOCKED, join->now_ns);
        meter_shift(&join->pooled, thread->state, THREAD_BLOCKED, join->now_ns);
    }
    thread->called = thread->pool ? NULL : pool;
    if (thread->called) {
        meter_shift(&pool->callers, THREAD_BLOCKED, thread->state, join->now_ns);
        meter_shift(&join->pooled, THREAD_BLOCKED, thread->state, join->now_ns);
    }
}

void thread_move_to_pool(struct join *join, struct thread *thread, struct pool *pool)
{
    thread_call_pool(join, thread, NULL);
    if (thread->pool) {
        meter_shift(&join->pooled, thread->state, THREAD_BLOCKED, join->now_ns);
        meter_shift(&thread->pool->meter, thread->state, THREAD_BLOCKED, join->now_ns);
        thread->pool->threads--;
        thread->pool->shrank = true;
    }
    thread->pool = pool;
    if (pool) {
        meter_shift(&pool->meter, THREAD_BLOCKED, thread->state, join->now_ns);
        meter_shift(&join->pooled, THREAD_BLOCKED, thread->state, join->now_ns);
        pool->threads++;
    }
}

void thread_end(struct join *join, struct thread *thread)
{
    map_remove(&thread->process->threads, (uint64_t)thread->usage.tid);
    release_thread(join, thread);
}
