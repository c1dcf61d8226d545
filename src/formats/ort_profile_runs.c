#include "formats/ort_profile_runs.h"

#include <stdlib.h>

#include "base/memory.h"

/* More than ONNX Runtime records in all. Past either, what waits is given as leftovers. */
#define MAX_WAITING ((size_t)1 << 20)
#define MAX_THREADS ((size_t)1 << 16)

struct stretch {
    int64_t start_ns, duration_ns;
};

struct ort_thread {
    ort_operator_list waiting;       /* in the order of their ends */
    ARRAY(struct stretch) outermost; /* those of them that no other contains, so far */
    bool is_caller, is_listed;
};

static bool give(struct ort_runs *runs, struct ort_profile_step step)
{
    step.pid = runs->pid;
    runs->stopped = !runs->handler(runs->context, &step);
    return !runs->stopped;
}

static bool give_outside_run(struct ort_runs *runs, const struct ort_profile_operator *operators,
                             size_t count)
{
    if (!count)
        return true;
    int64_t start_ns = INT64_MAX, end_ns = 0;
    for (size_t i = 0; i < count; i++) {
        start_ns = min_i64(start_ns, operators[i].start_ns);
        end_ns = max_i64(end_ns, operators[i].start_ns + operators[i].duration_ns);
    }
    runs->leftovers += (int64_t)count;
    return give(runs, (struct ort_profile_step){.kind = ORT_PROFILE_LEFTOVERS,
                                                .tid = operators->tid,
                                                .start_ns = start_ns,
                                                .duration_ns = end_ns - start_ns,
                                                .operators = operators,
                                                .operator_count = count});
}

static void empty_thread(struct ort_thread *thread)
{
    free(thread->waiting.items);
    free(thread->outermost.items);
    *thread = (struct ort_thread){.is_caller = thread->is_caller, .is_listed = thread->is_listed};
}

static void forget_threads(struct ort_runs *runs)
{
    struct ort_thread *thread;
    MAP_FOR_EACH (thread, &runs->threads) {
        empty_thread(thread);
        free(thread);
    }
    map_free(&runs->threads);
    runs->workers.count = runs->waiting = 0;
}

bool ort_runs_give_leftovers(struct ort_runs *runs)
{
    struct ort_thread *thread;
    MAP_FOR_EACH (thread, &runs->threads)
        if (!give_outside_run(runs, thread->waiting.items, thread->waiting.count))
            return false;
    forget_threads(runs);
    return true;
}

static struct ort_thread *find_thread(struct ort_runs *runs, int32_t tid)
{
    struct ort_thread *thread = map_get(&runs->threads, (uint32_t)tid);
    if (thread)
        return thread;
    if (runs->threads.count == MAX_THREADS && !ort_runs_give_leftovers(runs))
        return NULL;
    thread = memory_zeroed(1, sizeof *thread);
    if (thread && map_put(&runs->threads, (uint32_t)tid, thread))
        return thread;
    free(thread);
    return NULL;
}

/* An operator ends after those of its subgraphs, so they are the ones that began since it did. */
static int64_t take_nested_ns(struct ort_thread *thread, const struct ort_profile_operator *outer)
{
    int64_t nested_ns = 0;
    for (; thread->outermost.count; thread->outermost.count--) {
        struct stretch inner = thread->outermost.items[thread->outermost.count - 1];
        if ((uint64_t)(inner.start_ns - outer->start_ns) > (uint64_t)outer->duration_ns)
            break;
        nested_ns = min_i64(nested_ns + inner.duration_ns, outer->duration_ns);
    }
    return nested_ns;
}

bool ort_runs_add_operator(struct ort_runs *runs, struct ort_profile_operator added)
{
    if (runs->waiting == MAX_WAITING && !ort_runs_give_leftovers(runs))
        return false;
    struct ort_thread *thread = find_thread(runs, added.tid);
    if (!thread)
        return false;
    if (!thread->is_caller && !thread->is_listed)
        thread->is_listed = ARRAY_PUSH(runs->workers, thread);
    added.nested_ns = take_nested_ns(thread, &added);
    runs->waiting++;
    return (thread->is_caller || thread->is_listed) && ARRAY_PUSH(thread->waiting, added) &&
           ARRAY_PUSH(thread->outermost, (struct stretch){added.start_ns, added.duration_ns});
}

/* How many of a thread's operators came before those that began at `start_ns` or later. */
static size_t count_before(const struct ort_thread *thread, int64_t start_ns)
{
    size_t count = thread->waiting.count;
    while (count && thread->waiting.items[count - 1].start_ns >= start_ns)
        count--;
    return count;
}

/* In parallel mode the caller runs no operator: they are on the threads of a pool. */
static bool gather_from_workers(struct ort_runs *runs, int64_t start_ns)
{
    runs->gathered.count = 0;
    for (size_t i = runs->workers.count; i--;) {
        struct ort_thread *worker = runs->workers.items[i];
        size_t kept = worker->is_caller ? worker->waiting.count : count_before(worker, start_ns);
        for (size_t j = kept; j < worker->waiting.count; j++)
            if (!ARRAY_PUSH(runs->gathered, worker->waiting.items[j]))
                return false;
        worker->waiting.count = kept;
        if (!kept)
            empty_thread(worker);
        if (!kept || worker->is_caller) {
            worker->is_listed = false;
            ARRAY_SWAP_REMOVE(runs->workers, i);
        }
    }
    runs->waiting -= runs->gathered.count;
    return true;
}

bool ort_runs_add_step(struct ort_runs *runs, struct ort_profile_step step)
{
    if (step.kind != ORT_PROFILE_RUN)
        return give(runs, step);
    struct ort_thread *caller = find_thread(runs, step.tid);
    if (!caller)
        return false;
    caller->is_caller = true;
    size_t stale = count_before(caller, step.start_ns);
    if (stale < caller->waiting.count) {
        step.operators = caller->waiting.items + stale;
        step.operator_count = caller->waiting.count - stale;
    } else if (gather_from_workers(runs, step.start_ns)) {
        step.operators = runs->gathered.items;
        step.operator_count = runs->gathered.count;
    } else {
        return false;
    }
    bool given = give_outside_run(runs, caller->waiting.items, stale) && give(runs, step);
    runs->waiting -= caller->waiting.count;
    empty_thread(caller);
    return given;
}

void ort_runs_free(struct ort_runs *runs)
{
    forget_threads(runs);
    free((void *)runs->workers.items);
    free(runs->gathered.items);
}
