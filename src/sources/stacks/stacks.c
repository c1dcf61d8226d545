#include "sources/stacks/stacks.h"

#include <stdlib.h>

#include "base/array.h"
#include "os/clock.h"
#include "os/thread.h"
#include "sources/stacks/backend.h"
#include "sources/stacks/py_spy_process.h"

#define MAX_RUNNING 4

struct running {
    const struct stack_backend *backend;
    void *state;
};

struct pids {
    int32_t *items;
    size_t count, capacity;
};

struct stacks_sampler {
    const struct source_context *context;
    struct os_mutex *asking; /* held for the whole of a request, and guards `thread` */
    struct os_thread *thread;
    struct os_event *wake, *answered;
    bool has_begun;

    struct os_mutex *mutex; /* guards this group */
    struct map alive;       /* by pid: the pid */
    struct pids changes;    /* since the backends last heard; negative for one that ended */
    int hz;
    int64_t until_ns;
    bool is_asked, is_closing;

    /* The thread's own. A request reads the last two once it is answered. */
    struct running running[MAX_RUNNING];
    size_t running_count;
    bool is_served; /* by a native backend, or by py-spy where that alone was asked for */
    struct stack_refusal refusal;
};

static void stop_backends(struct stacks_sampler *sampler)
{
    for (size_t i = 0; i < sampler->running_count; i++)
        sampler->running[i].backend->stop(sampler->running[i].state);
    sampler->running_count = 0;
}

static bool py_spy_covers(const struct pids *pids)
{
    char path[OS_PATH_BYTES];
    for (size_t i = 0; i < pids->count; i++)
        if (!py_spy_suits(pids->items[i]))
            return false;
    return pids->count && py_spy_find(path);
}

static void start_backends(struct stacks_sampler *sampler, int hz, const struct pids *pids)
{
    enum stack_choice choice = sampler->context->options.stack_choice;
    sampler->is_served = choice == STACKS_PYTHON_FIRST && py_spy_covers(pids);
    sampler->refusal = (struct stack_refusal){.why = {"this system has no way to sample them"}};
    for (const struct stack_backend *const *at = stack_backends_of_this_os; *at; at++) {
        bool is_native = (*at)->kind == FRAME_NATIVE;
        if ((is_native ? sampler->is_served : choice == STACKS_NATIVE_ONLY) ||
            sampler->running_count == MAX_RUNNING)
            continue;
        struct stack_refusal refusal = {0};
        void *state = (*at)->start(sampler->context, hz, &refusal);
        if (state)
            sampler->running[sampler->running_count++] = (struct running){*at, state};
        if (is_native) {
            sampler->is_served = state != NULL;
            sampler->refusal = refusal;
        }
    }
    if (!sampler->is_served)
        recorder_unavailable(sampler->context->recorder, STACKS_WHAT, sampler->refusal.why.text,
                             sampler->refusal.fix);
}

static void announce(const struct running *running, const struct pids *changes)
{
    for (size_t i = 0; i < changes->count; i++) {
        if (changes->items[i] > 0)
            running->backend->watch(running->state, changes->items[i]);
        else if (running->backend->unwatch)
            running->backend->unwatch(running->state, -changes->items[i]);
    }
}

/* With the mutex held. Backends that are about to start hear of every process. */
static struct pids take_changes(struct stacks_sampler *sampler, bool all)
{
    if (all) {
        sampler->changes.count = 0;
        void *pid;
        MAP_FOR_EACH (pid, &sampler->alive)
            if (!ARRAY_PUSH(sampler->changes, (int32_t)(intptr_t)pid))
                break;
    }
    struct pids changes = sampler->changes;
    sampler->changes = (struct pids){0};
    return changes;
}

static int64_t poll_backends(struct stacks_sampler *sampler, int64_t due_ns)
{
    for (size_t i = 0; i < sampler->running_count; i++) {
        const struct running *running = &sampler->running[i];
        if (running->backend->poll)
            due_ns = min_i64(due_ns, running->backend->poll(running->state, os_clock_ns()));
    }
    return due_ns;
}

static void run_backends(void *argument)
{
    struct stacks_sampler *sampler = argument;
    for (bool is_closing = false; !is_closing;) {
        os_mutex_lock(sampler->mutex);
        bool is_asked = sampler->is_asked, starts = is_asked && !sampler->running_count;
        is_closing = sampler->is_closing;
        sampler->is_asked = false;
        if (!is_asked &&
            (is_closing || !sampler->running_count || os_clock_ns() >= sampler->until_ns))
            sampler->until_ns = 0;
        int64_t until_ns = sampler->until_ns;
        int hz = sampler->hz;
        struct pids changes = take_changes(sampler, starts);
        os_mutex_unlock(sampler->mutex);

        if (starts)
            start_backends(sampler, hz, &changes);
        for (size_t i = 0; i < sampler->running_count; i++)
            announce(&sampler->running[i], &changes);
        free(changes.items);
        if (is_asked) {
            os_event_signal(sampler->answered);
        } else if (until_ns) {
            os_event_wait(sampler->wake, poll_backends(sampler, until_ns));
        } else {
            stop_backends(sampler);
            if (!is_closing)
                os_event_wait(sampler->wake, OS_FOREVER);
        }
    }
}

static bool ask(struct stacks_sampler *sampler, int hz, int64_t until_ns, struct error *error)
{
    if (sampler->is_closing)
        return error_set(error, "cannot sample stacks: the recording has ended");
    if (!sampler->thread && !(sampler->thread = os_thread_start("stacks", run_backends, sampler)))
        return error_set(error, "cannot sample stacks: out of memory or threads");
    os_mutex_lock(sampler->mutex);
    sampler->hz = hz;
    sampler->until_ns = max_i64(sampler->until_ns, until_ns);
    sampler->is_asked = true;
    os_mutex_unlock(sampler->mutex);
    os_event_signal(sampler->wake);
    os_event_wait(sampler->answered, OS_FOREVER);
    const char *fix = sampler->refusal.fix;
    return sampler->is_served ||
           error_set(error, "cannot sample native stacks: %s%s%s", sampler->refusal.why.text,
                     fix ? "; " : "", fix ? fix : "");
}

bool stacks_start(struct stacks_sampler *sampler, int hz, int64_t until_ns, struct error *error)
{
    os_mutex_lock(sampler->asking);
    bool started = ask(sampler, hz, until_ns, error);
    os_mutex_unlock(sampler->asking);
    return started;
}

int64_t stacks_until_ns(struct stacks_sampler *sampler)
{
    os_mutex_lock(sampler->mutex);
    int64_t until_ns = sampler->until_ns;
    os_mutex_unlock(sampler->mutex);
    return until_ns;
}

static void note_change(struct stacks_sampler *sampler, int32_t pid, bool has_ended)
{
    os_mutex_lock(sampler->mutex);
    if (has_ended)
        map_remove(&sampler->alive, (uint64_t)pid);
    else
        map_put(&sampler->alive, (uint64_t)pid, (void *)(intptr_t)pid);
    if (sampler->until_ns && ARRAY_PUSH(sampler->changes, has_ended ? -pid : pid))
        os_event_signal(sampler->wake);
    os_mutex_unlock(sampler->mutex);
}

static void watch_process(void *state, int32_t pid, int64_t since_ns)
{
    (void)since_ns;
    note_change(state, pid, false);
}

static void unwatch_process(void *state, int32_t pid)
{
    note_change(state, pid, true);
}

/* A launched target is still held here, so its first instruction is covered. */
static void begin_if_asked(void *state)
{
    struct stacks_sampler *sampler = state;
    int hz = sampler->context->options.stacks_hz;
    if (hz && !sampler->has_begun)
        stacks_start(sampler, hz, OS_FOREVER, NULL);
    sampler->has_begun = true;
}

static void end_thread(struct stacks_sampler *sampler)
{
    os_mutex_lock(sampler->asking);
    os_mutex_lock(sampler->mutex);
    sampler->is_closing = true;
    os_mutex_unlock(sampler->mutex);
    os_event_signal(sampler->wake);
    os_thread_join(sampler->thread);
    sampler->thread = NULL;
    os_mutex_unlock(sampler->asking);
}

static void end_on_last_tick(void *state, const struct tick *tick)
{
    if (tick->last)
        end_thread(state);
}

static void close_sampler(void *state)
{
    struct stacks_sampler *sampler = state;
    if (sampler->thread)
        end_thread(sampler);
    os_mutex_destroy(sampler->asking);
    os_mutex_destroy(sampler->mutex);
    os_event_destroy(sampler->wake);
    os_event_destroy(sampler->answered);
    map_free(&sampler->alive);
    free(sampler->changes.items);
    free(sampler);
}

static void *open_sampler(struct source_context *context, struct error *error)
{
    struct stacks_sampler *sampler = malloc(sizeof *sampler);
    if (sampler) {
        *sampler = (struct stacks_sampler){.context = context,
                                           .asking = os_mutex_create(),
                                           .mutex = os_mutex_create(),
                                           .wake = os_event_create(),
                                           .answered = os_event_create()};
        if (sampler->asking && sampler->mutex && sampler->wake && sampler->answered)
            return context->stacks = sampler;
        close_sampler(sampler);
    }
    error_no_memory(error);
    return NULL;
}

static void probe_backends(const struct probe_sink *sink)
{
    for (const struct stack_backend *const *at = stack_backends_of_this_os; *at; at++)
        if ((*at)->probe)
            (*at)->probe(sink);
}

const struct source stacks_source = {
    .name = "stacks",
    .probe = probe_backends,
    .open = open_sampler,
    .watch = watch_process,
    .after_watch = begin_if_asked,
    .unwatch = unwatch_process,
    .sample = end_on_last_tick,
    .close = close_sampler,
};
