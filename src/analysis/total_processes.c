#include "analysis/total_processes.h"

#include <math.h>
#include <stdlib.h>

#define SECONDS (1.0 / NS_PER_S)
/* A process's definition, or the note of its end, may come a few chunks after the rest. */
#define GRACE_NS (5 * NS_PER_S)
/* A peak of CPU use is taken over at least this, and over 20 steps of a coarse counter. */
#define CPU_WINDOW_NS (100 * NS_PER_MS)
#define STEPS_IN_WINDOW 20
#define LONGEST_STEP_NS (60 * NS_PER_S)
/* The samples up to this long before a flush are all in its chunk. */
#define LATENESS_NS (200 * NS_PER_MS)

static const struct summed {
    enum metric metric;
    enum total_kind kind;
    double scale;
    bool is_io;
} summed[] = {
    {METRIC_CPU_TIME, TOTAL_PROCESS_CPU, SECONDS, false},
    {METRIC_CPU_WAIT, TOTAL_PROCESS_WAIT, SECONDS, false},
    {METRIC_CONTEXT_SWITCHES, TOTAL_PROCESS_SWITCHES, 1, false},
    {METRIC_RSS, TOTAL_PROCESS_RSS, 1, false},
    {METRIC_VMS, TOTAL_PROCESS_VMS, 1, false},
    {METRIC_PSS, TOTAL_PROCESS_PSS, 1, false},
    {METRIC_PRIVATE_BYTES, TOTAL_PROCESS_PRIVATE, 1, false},
    {METRIC_THREADS, TOTAL_PROCESS_THREADS, 1, false},
    {METRIC_HANDLES, TOTAL_PROCESS_HANDLES, 1, false},
    {METRIC_PAGE_FAULTS, TOTAL_PROCESS_FAULTS, 1, false},
    {METRIC_MAJOR_FAULTS, TOTAL_PROCESS_MAJOR_FAULTS, 1, false},
    {METRIC_IO_READ, TOTAL_PROCESS_IO_READ, 1, true},
    {METRIC_IO_WRITE, TOTAL_PROCESS_IO_WRITE, 1, true},
    {METRIC_DISK_READ, TOTAL_PROCESS_DISK_READ, 1, true},
    {METRIC_DISK_WRITE, TOTAL_PROCESS_DISK_WRITE, 1, true},
};

struct total_process {
    int64_t pid, parent_pid;
    size_t holders;
    int64_t let_go_ns;
    bool has_ended;
    struct total_row *target;
    double rss_bytes; /* as of the changes that have been played */
    /* A gauge's value, or a counter's growth that its target does not have yet; NAN if there is
     * none. Growth is negative while a child's I/O, which has been counted, is still to come. */
    double values[COUNT_OF(summed)];
};

/* A new size of a process, or more CPU time. */
struct total_change {
    struct total_process *process;
    int64_t time_ns;
    size_t order;
    double rss_bytes, cpu_ns; /* one is NAN */
    int64_t from_ns, window_ns;
};

static size_t place_of(enum metric metric)
{
    size_t place = 0;
    while (place < COUNT_OF(summed) && summed[place].metric != metric)
        place++;
    return place;
}

static bool is_counter(size_t place)
{
    return total_describe(summed[place].kind)->type == TYPE_COUNTER;
}

bool total_process_takes(enum metric metric)
{
    return place_of(metric) < COUNT_OF(summed);
}

struct total_process *total_process_hold(struct total_processes *all, int64_t pid)
{
    struct total_process *process = map_get(&all->by_pid, (uint64_t)pid);
    if (!process || process->has_ended) {
        process = calloc(1, sizeof *process);
        if (!process || !ARRAY_RESERVE(all->list, all->list.count + 1) ||
            !map_put(&all->by_pid, (uint64_t)pid, process)) {
            free(process);
            return NULL;
        }
        all->list.items[all->list.count++] = process;
        process->pid = pid;
        for (size_t i = 0; i < COUNT_OF(summed); i++)
            process->values[i] = NAN;
    }
    process->holders++;
    return process;
}

void total_process_let_go(struct total_processes *all, struct total_process *process)
{
    process->holders--;
    process->let_go_ns = all->rows->now_ns;
}

bool total_process_define(struct total_processes *all, struct total_process *process,
                          const struct process_definition *definition)
{
    const char *labels[TOTAL_LABELS] = {
        [LABEL_TARGET] = *definition->target ? definition->target : all->default_target,
        [LABEL_CONTAINER] = definition->container,
        [LABEL_CONTAINER_NAME] = definition->container_name,
        [LABEL_POD] = definition->pod,
        [LABEL_POD_UID] = definition->pod_uid,
        [LABEL_NAMESPACE] = definition->pod_namespace,
    };
    struct total_row *target = total_rows_target(all->rows, labels);
    if (!target)
        return false;
    process->parent_pid = definition->parent_pid;
    if (target == process->target)
        return true;
    if (process->target)
        process->target->sums.rss_bytes -= process->rss_bytes;
    target->sums.rss_bytes += process->rss_bytes;
    total_add(target, TOTAL_PROCESSES_SEEN, 1);
    total_rows_hold(all->rows, &process->target, target);
    return true;
}

void total_process_end(struct total_processes *all, struct total_process *process)
{
    process->has_ended = true;
    total_process_let_go(all, process);
}

struct total_row *total_process_target(const struct total_process *process)
{
    return process->target;
}

struct total_row *total_processes_target(struct total_processes *all, int64_t pid,
                                         const char *target)
{
    const struct total_process *process = map_get(&all->by_pid, (uint64_t)pid);
    const char *labels[TOTAL_LABELS] = {[LABEL_TARGET] = *target ? target : all->default_target};
    return process && process->target ? process->target : total_rows_target(all->rows, labels);
}

static bool add_change(struct total_processes *all, struct total_change change)
{
    change.order = all->changes.count;
    return ARRAY_PUSH(all->changes, change);
}

static void grow(double *value, double amount)
{
    *value = isnan(*value) ? amount : *value + amount;
}

bool total_process_sample(struct total_processes *all, struct total_process *process,
                          enum metric metric, const struct track_definition *track,
                          struct sample previous, struct sample sample)
{
    size_t place = place_of(metric);
    struct total_change change = {process, sample.time_ns, 0, NAN, NAN, sample.time_ns, 0};
    if (!is_counter(place)) {
        process->values[place] = change.rss_bytes = (double)sample.value;
        return metric != METRIC_RSS || sample.value == previous.value || add_change(all, change);
    }
    change.cpu_ns = 0;
    if (previous.value != UNKNOWN) {
        change.cpu_ns = (double)max_i64(sample.value - previous.value, 0);
        change.from_ns = previous.time_ns;
    }
    grow(&process->values[place], change.cpu_ns);
    if (metric != METRIC_CPU_TIME)
        return true;
    int64_t step_ns = max_i64(min_i64(track->step_ns, LONGEST_STEP_NS), 0);
    change.window_ns = max_i64(max_i64(CPU_WINDOW_NS, STEPS_IN_WINDOW * step_ns),
                               min_i64(track->resolution_ns, LONGEST_STEP_NS));
    return add_change(all, change);
}

bool total_process_end_track(struct total_processes *all, struct total_process *process,
                             enum metric metric, struct sample last, int64_t time_ns)
{
    size_t place = place_of(metric);
    if (last.value == UNKNOWN)
        return true;
    if (summed[place].is_io && all->parents_inherit_io && process->target) {
        struct total_process *parent = map_get(&all->by_pid, (uint64_t)process->parent_pid);
        if (parent && !isnan(parent->values[place]))
            parent->values[place] -= (double)last.value;
    }
    if (is_counter(place))
        return true;
    process->values[place] = NAN;
    /* Just after its last reading, which then still counts towards the peak. */
    time_ns = max_i64(time_ns, last.time_ns + 1);
    return metric != METRIC_RSS ||
           add_change(all, (struct total_change){process, time_ns, 0, 0, NAN, time_ns, 0});
}

/* Peaks. */

static int compare_changes(const void *left, const void *right)
{
    const struct total_change *a = left, *b = right;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

static void apply(const struct total_change *change)
{
    struct total_process *process = change->process;
    struct target_sums *sums = process->target ? &process->target->sums : NULL;
    if (!isnan(change->rss_bytes)) {
        if (sums)
            sums->rss_bytes += change->rss_bytes - process->rss_bytes;
        process->rss_bytes = change->rss_bytes;
        return;
    }
    if (!sums)
        return;
    if (!sums->window_ns)
        sums->window_start_ns = change->from_ns;
    sums->window_ns = change->window_ns;
    /* Only the part that falls in the window, or a long stretch would look like a burst. */
    int64_t length_ns = change->time_ns - change->from_ns;
    int64_t inside_ns = change->time_ns - max_i64(change->from_ns, sums->window_start_ns);
    if (inside_ns > 0)
        sums->window_cpu_ns += change->cpu_ns * (double)inside_ns / (double)length_ns;
}

static void close_window(const struct total_processes *all, struct total_row *target,
                         int64_t time_ns)
{
    struct target_sums *sums = &target->sums;
    if (!sums->window_ns || time_ns - sums->window_start_ns < sums->window_ns)
        return;
    double cores = sums->window_cpu_ns / (double)(time_ns - sums->window_start_ns);
    total_raise(target, TOTAL_PROCESS_CPU_PEAK,
                all->cpu_count > 0 ? fmin(cores, (double)all->cpu_count) : cores);
    sums->window_start_ns = time_ns;
    sums->window_cpu_ns = 0;
}

/* What was read at one moment is applied together, before any sum is looked at. */
static void play_changes(struct total_processes *all)
{
    struct total_change *changes = all->changes.items;
    size_t count = all->changes.count;
    if (count > 1)
        qsort(changes, count, sizeof *changes, compare_changes);
    for (size_t first = 0, end = 0; first < count; first = end) {
        for (; end < count && changes[end].time_ns == changes[first].time_ns; end++)
            apply(&changes[end]);
        for (size_t i = first; i < end; i++) {
            struct total_row *target = changes[i].process->target;
            if (target && isnan(changes[i].rss_bytes))
                close_window(all, target, changes[i].time_ns);
            else if (target && target->sums.rss_bytes > 0)
                total_raise(target, TOTAL_PROCESS_RSS_PEAK, target->sums.rss_bytes);
        }
    }
    all->changes.count = 0;
}

/* Sums. */

static void clear_gauges(struct total_row *target)
{
    total_set(target, TOTAL_PROCESSES, 0);
    for (size_t i = 0; i < COUNT_OF(summed); i++)
        if (!is_counter(i))
            total_set(target, summed[i].kind, NAN);
}

static void add_to_target(struct total_process *process)
{
    total_add(process->target, TOTAL_PROCESSES, !process->has_ended);
    for (size_t i = 0; i < COUNT_OF(summed); i++) {
        double *value = &process->values[i];
        if (isnan(*value) || *value < 0)
            continue;
        total_add(process->target, summed[i].kind, *value * summed[i].scale);
        if (is_counter(i))
            *value = 0;
    }
}

static void finish_target(const struct total_processes *all, struct total_row *target)
{
    const struct total_cell *cells = target->cells;
    total_set(target, TOTAL_PROCESS_RSS, cells[TOTAL_PROCESS_RSS - target->first].value);
    /* An idle process leaves its samples out. */
    if (cells[TOTAL_PROCESSES - target->first].value > 0) {
        close_window(all, target, all->rows->now_ns - LATENESS_NS - target->sums.window_ns);
    } else {
        target->sums.window_ns = 0;
        target->sums.window_cpu_ns = 0;
    }
}

static void forget(struct total_processes *all, size_t index)
{
    struct total_process *process = all->list.items[index];
    if (map_get(&all->by_pid, (uint64_t)process->pid) == process)
        map_remove(&all->by_pid, (uint64_t)process->pid);
    total_rows_hold(all->rows, &process->target, NULL);
    ARRAY_SWAP_REMOVE(all->list, index);
    free(process);
}

void total_processes_settle(struct total_processes *all)
{
    struct total_rows *rows = all->rows;
    play_changes(all);
    for (size_t i = 0; i < rows->list.count; i++)
        if (rows->list.items[i]->table == TABLE_TARGETS)
            clear_gauges(rows->list.items[i]);
    for (size_t i = all->list.count; i-- > 0;) {
        struct total_process *process = all->list.items[i];
        if (process->target)
            add_to_target(process);
        if (!process->holders && rows->now_ns - process->let_go_ns >= GRACE_NS)
            forget(all, i);
    }
    for (size_t i = 0; i < rows->list.count; i++)
        if (rows->list.items[i]->table == TABLE_TARGETS)
            finish_target(all, rows->list.items[i]);
}

void total_processes_clear(struct total_processes *all)
{
    while (all->list.count)
        forget(all, all->list.count - 1);
    free((void *)all->list.items);
    free(all->changes.items);
    map_free(&all->by_pid);
    *all = (struct total_processes){.rows = all->rows};
}
