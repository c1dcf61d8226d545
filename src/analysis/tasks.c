#include "analysis/tasks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/task_names.h"
#include "base/text.h"
#include "timeline/schema.h"

/* Each list grows to twice its limit before it is cut back, so that sorting is rare. */
#define PROCESSES_KEPT 1024
#define THREADS_KEPT 4096
#define THREADS_KEPT_IN_ALL 32768
/* Bounds the search among tasks that share an id, which only a forged file has many of. */
#define GENERATIONS_SEARCHED 8
#define NAMELESS_HOLD_NS (3 * NS_PER_S)
#define NAMELESS_HELD 16384

_Static_assert(METRIC_COUNT <= 64, "tracked_metrics has a bit for each metric");

static size_t measure_count(int64_t tid)
{
    return tid ? METRIC_CPU_WAIT + 1 : METRIC_COUNT;
}

static void task_free(struct task *task)
{
    for (size_t i = 0; i < task->threads.kept.count; i++) {
        free(task->threads.kept.items[i]->name);
        free(task->threads.kept.items[i]);
    }
    free(task->threads.kept.items);
    free(task->name);
    free(task->labels);
    free(task);
}

static int busiest_first(const void *left, const void *right)
{
    const struct task *a = *(struct task *const *)left, *b = *(struct task *const *)right;
    double a_ns = a->measures[METRIC_CPU_TIME].total, b_ns = b->measures[METRIC_CPU_TIME].total;
    if (a->is_target != b->is_target)
        return a->is_target ? -1 : 1;
    if (a_ns != b_ns)
        return a_ns > b_ns ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static void prune(struct task_list *list, size_t limit)
{
    if (list->kept.count)
        qsort(list->kept.items, list->kept.count, sizeof(struct task *), busiest_first);
    while (list->kept.count > limit) {
        struct task *task = list->kept.items[--list->kept.count];
        list->omitted.count++;
        list->omitted.cpu_ns += task->measures[METRIC_CPU_TIME].total;
        task_free(task);
    }
}

static void prune_processes(struct tasks *tasks)
{
    prune(&tasks->processes, PROCESSES_KEPT);
    tasks->kept_threads = 0;
    for (size_t i = 0; i < tasks->processes.kept.count; i++) {
        struct task_list *threads = &tasks->processes.kept.items[i]->threads;
        size_t room = THREADS_KEPT_IN_ALL - tasks->kept_threads;
        prune(threads, room < THREADS_KEPT ? room : THREADS_KEPT);
        tasks->kept_threads += threads->kept.count;
    }
}

static struct task *add_task(struct tasks *tasks, int64_t pid, int64_t tid)
{
    struct task *task = calloc(1, sizeof *task + measure_count(tid) * sizeof(struct measure));
    if (!task)
        return NULL;
    task->pid = pid;
    task->tid = tid;
    task->parent_pid = UNKNOWN;
    task->older = map_get(&tasks->newest, task_names_key(pid, tid));
    if (!map_put(&tasks->newest, task_names_key(pid, tid), task)) {
        free(task);
        return NULL;
    }
    if (task->older)
        task->older->newer = task;
    return task;
}

static struct task *add_nameless(struct tasks *tasks, int64_t pid, int64_t tid)
{
    struct task *task = add_task(tasks, pid, tid);
    if (!task ||
        !ARRAY_PUSH(tasks->nameless, (struct held_task){task, tasks->now_ns + NAMELESS_HOLD_NS}))
        return NULL;
    task->references++;
    return task;
}

/*
 * The live task that the definition `id` names; a new, nameless one if there is none yet. A chunk's
 * retirements come last, so a reused pid or tid can name several. Ids then tell their order: it is
 * the last one defined before `id`, unless that one already has `metric_bit`.
 */
static struct task *find_owner(struct tasks *tasks, int64_t pid, int64_t tid, uint32_t id,
                               uint64_t metric_bit)
{
    struct task *later = NULL, *task = map_get(&tasks->newest, task_names_key(pid, tid));
    for (int searched = 0; task && searched < GENERATIONS_SEARCHED; searched++) {
        if (task->retired)
            break;
        if (task->name && task->id < id)
            return later && (task->tracked_metrics & metric_bit) ? later : task;
        later = task;
        task = task->older;
    }
    return later ? later : add_nameless(tasks, pid, tid);
}

static bool join_process(struct tasks *tasks, struct task *task, uint32_t id)
{
    if (!task->tid || task->process)
        return true;
    task->process = find_owner(tasks, task->pid, 0, id, 0);
    if (task->process)
        task->process->references++;
    return task->process != NULL;
}

bool tasks_define(struct tasks *tasks, const struct range *range, struct entry *entry)
{
    const struct definition *definition = entry->definition;
    bool is_thread = definition->kind == DEFINITION_THREAD;
    int64_t pid = is_thread ? definition->thread.pid : definition->process.pid;
    int64_t tid = is_thread ? (uint32_t)definition->thread.tid : 0;
    if (is_thread && !tid)
        return true;

    struct task *task = entry->user;
    if (!task) {
        task = map_get(&tasks->newest, task_names_key(pid, tid));
        if (!task || task->name)
            task = add_task(tasks, pid, tid);
        if (!task || !join_process(tasks, task, definition->id))
            return false;
        task->id = definition->id;
        task->references++;
        task->outside_range |= range->previous_end_ns >= range->to_ns;
        entry->user = task;
    }
    if (!is_thread)
        task->parent_pid = definition->process.parent_pid;
    if (!is_thread && !task->labels && definition->process.target && *definition->process.target &&
        !(task->labels = definition_copy(definition)))
        return false;
    free(task->name);
    task->name = text_duplicate(is_thread ? definition->thread.name : definition->process.name);
    return task->name != NULL;
}

struct task *tasks_hold(struct tasks *tasks, const struct definition *track, enum metric metric)
{
    int64_t tid = track->track.scope == SCOPE_THREAD ? (uint32_t)track->track.tid : 0;
    struct task *task = find_owner(tasks, track->track.pid, tid, track->id, UINT64_C(1) << metric);
    if (!task || !join_process(tasks, task, track->id))
        return NULL;
    task->references++;
    task->tracked_metrics |= UINT64_C(1) << metric;
    if (tid)
        tasks->threads_have[metric] = true;
    return task;
}

static void unlink_task(struct tasks *tasks, struct task *task)
{
    if (task->older)
        task->older->newer = task->newer;
    if (task->newer) {
        task->newer->older = task->older;
        return;
    }
    /* With the old entry gone first, the map has room and cannot fail. */
    map_remove(&tasks->newest, task_names_key(task->pid, task->tid));
    if (task->older)
        map_put(&tasks->newest, task_names_key(task->pid, task->tid), task->older);
}

static bool is_in_range(const struct task *task)
{
    for (size_t i = 0; i < measure_count(task->tid); i++) {
        if (task->measures[i].known)
            return true;
    }
    return task->threads.kept.count || !task->outside_range;
}

/* Moves a task that nothing refers to any more into `list`. */
static bool put_away(struct tasks *tasks, struct task *task, struct task_list *list)
{
    bool wanted = task->is_target || is_in_range(task);
    if (wanted && !ARRAY_PUSH(list->kept, task))
        return false;
    unlink_task(tasks, task);
    if (!wanted)
        task_free(task);
    return true;
}

bool tasks_release(struct tasks *tasks, struct task *task)
{
    if (--task->references)
        return true;
    if (task->tid) {
        struct task *process = task->process;
        if (!put_away(tasks, task, &process->threads))
            return false;
        if (process->threads.kept.count >= (size_t)2 * THREADS_KEPT)
            prune(&process->threads, THREADS_KEPT);
        if (--process->references)
            return true;
        task = process;
    }
    task->is_target = !tasks->target_seen && task->name && task->pid == tasks->target_pid;
    tasks->target_seen |= task->is_target;
    tasks->kept_threads += task->threads.kept.count;
    if (!put_away(tasks, task, &tasks->processes))
        return false;
    if (tasks->processes.kept.count >= (size_t)2 * PROCESSES_KEPT ||
        tasks->kept_threads >= (size_t)2 * THREADS_KEPT_IN_ALL)
        prune_processes(tasks);
    return true;
}

bool tasks_retire(struct tasks *tasks, const struct range *range, struct task *task,
                  int64_t time_ns)
{
    task->retired = true;
    if (time_ns != UNKNOWN && time_ns < range->from_ns)
        task->outside_range = true;
    return tasks_release(tasks, task);
}

bool tasks_advance(struct tasks *tasks, int64_t now_ns)
{
    struct held_task *held = tasks->nameless.items;
    size_t left = tasks->nameless.count;
    tasks->now_ns = now_ns;
    for (; left && (held->until_ns <= now_ns || left > NAMELESS_HELD); held++, left--) {
        if (!tasks_release(tasks, held->task))
            return false;
    }
    if (left)
        memmove(tasks->nameless.items, held, left * sizeof *held);
    tasks->nameless.count = left;
    return true;
}

bool tasks_finish(struct tasks *tasks)
{
    if (!tasks_advance(tasks, INT64_MAX))
        return false;
    prune_processes(tasks);
    return true;
}

void tasks_free(struct tasks *tasks)
{
    struct task *task;
    MAP_FOR_EACH (task, &tasks->newest) {
        while (task) {
            struct task *older = task->older;
            task_free(task);
            task = older;
        }
    }
    map_free(&tasks->newest);
    free(tasks->nameless.items);
    for (size_t i = 0; i < tasks->processes.kept.count; i++)
        task_free(tasks->processes.kept.items[i]);
    free(tasks->processes.kept.items);
}

double tasks_thread_ns(const struct tasks *tasks, const struct task *thread, enum metric metric)
{
    /* Where threads are measured at all, a track is left out only while it stands still. */
    return tasks->threads_have[metric] ? thread->measures[metric].total : NAN;
}
