#include "sources/process/windows/tree.h"

#include <stdlib.h>

#include "os/clock.h"
#include "sources/process/windows/native.h"

/* A creation time is taken from the wall clock as of its latest tick. */
#define CREATION_SLACK_NS (50 * NS_PER_MS)

/* A waiter's time may lie this far before the birth of the process that it found. */
#define WAITER_LEAD_NS (200 * NS_PER_MS)
#define MOST_GENERATIONS 8
#define DEPARTED_MAX 16384

/* On the timeline's clock. */
static int64_t born_ns(int64_t created)
{
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    return os_clock_ns() - max_i64(0, windows_filetime(now) - created) * NS_PER_FILETIME;
}

/* The map holds pointers that are not NULL, and only equality matters here. */
static void *mark_of(int64_t created)
{
    return (void *)((uintptr_t)created << 1 | 1); // NOLINT(performance-no-int-to-ptr)
}

static void free_member(struct member *member)
{
    thread_list_free(&member->threads);
    CloseHandle(member->handle);
    free(member);
}

/* Whichever process has that pid now, unless it was a member before. */
static struct member *open_candidate(const struct process_tree *tree, int32_t pid)
{
    HANDLE handle = native_open_process(pid);
    if (!handle && GetLastError() == ERROR_ACCESS_DENIED)
        recorder_unavailable(tree->context->recorder, "some processes", "access to them is denied",
                             "run inferspy as an administrator");
    struct member *member = handle ? malloc(sizeof *member) : NULL;
    if (!member) {
        windows_close(&handle);
        return NULL;
    }
    *member = (struct member){.handle = handle,
                              .pid = pid,
                              .parent_pid = native_parent_pid(handle),
                              .created = native_creation_time(handle),
                              .in_job = job_holds(&tree->job, handle),
                              .cpu_ns = UNKNOWN,
                              .threads = {.process = handle, .pid = pid}};
    if (map_get(&tree->departed, (uint64_t)pid) != mark_of(member->created))
        return member;
    free_member(member);
    return NULL;
}

/* Frees the candidate unless it belongs. */
static struct member *admit(struct process_tree *tree, struct member *candidate, bool belongs,
                            int64_t since_ns)
{
    if (!belongs || !map_put(&tree->members, (uint64_t)candidate->pid, candidate)) {
        free_member(candidate);
        return NULL;
    }
    tree->seen_in_job += candidate->in_job;
    native_process_name(candidate->handle, candidate->name, sizeof candidate->name);
    candidate->switches = (struct track_set){.recorder = tree->context->recorder,
                                             .pid = candidate->pid,
                                             .born_ns = since_ns,
                                             .source = "process list"};
    return candidate;
}

static struct member *admit_and_announce(struct process_tree *tree, struct member *candidate,
                                         bool belongs)
{
    /* No child may start before its parent, whatever the wall clock says. */
    const struct member *parent = map_get(&tree->members, (uint64_t)candidate->parent_pid);
    if (!parent)
        parent = map_get(&tree->members, (uint64_t)tree->target_pid);
    int64_t since_ns = max_i64(born_ns(candidate->created), parent ? parent->switches.born_ns : 0);
    since_ns = max_i64(since_ns, tree->context->start_ns);
    struct member *member = admit(tree, candidate, belongs, since_ns);
    const struct activity_sink *sink = &tree->context->activity;
    if (member)
        sink->emit(sink->context, &(struct activity){.kind = ACTIVITY_PROCESS_START,
                                                     .pid = member->pid,
                                                     .time_ns = since_ns,
                                                     .text = *member->name ? member->name : NULL,
                                                     .start.parent_pid = member->parent_pid});
    return member;
}

static bool is_child(const struct process_tree *tree, int32_t parent_pid, int64_t created)
{
    /* A process keeps its parent's pid when the parent has gone and the pid is another's. */
    const struct member *parent = map_get(&tree->members, (uint64_t)parent_pid);
    return parent && parent->created <= created && tree->attached <= created;
}

static void begin(struct process_tree *tree, int32_t pid)
{
    const struct source_context *context = tree->context;
    const char *what = ability_describe(CAN_JOB_TOTALS, false).what;
    tree->target_pid = pid;
    if (!context->program) {
        FILETIME now;
        GetSystemTimeAsFileTime(&now);
        tree->attached =
            windows_filetime(now) - (os_clock_ns() - context->start_ns) / NS_PER_FILETIME;
    } else if (!job_open(&tree->job, pid)) {
        struct error why;
        error_set(&why, "the program cannot be put in a job: %s",
                  windows_message(GetLastError()).text);
        recorder_unavailable(context->recorder, what, why.text,
                             "start inferspy outside any sandbox or restricted job");
    }
}

static bool is_meant(const struct process_tree *tree, const struct member *candidate,
                     int64_t since_ns)
{
    const struct source_context *context = tree->context;
    /* It may have ended before the waiter heard of it, and left its pid to another. */
    if (context->options.waiter && candidate->pid == tree->target_pid)
        return born_ns(candidate->created) <= context->start_ns + WAITER_LEAD_NS;
    return candidate->pid == tree->target_pid || since_ns == UNKNOWN || candidate->in_job ||
           is_child(tree, candidate->parent_pid, candidate->created) ||
           born_ns(candidate->created) <= since_ns + CREATION_SLACK_NS;
}

struct member *tree_watch(struct process_tree *tree, int32_t pid, int64_t since_ns)
{
    struct member *member = map_get(&tree->members, (uint64_t)pid);
    if (member)
        return member;
    if (!tree->target_pid)
        begin(tree, pid);
    member = open_candidate(tree, pid);
    return member ? admit(tree, member, is_meant(tree, member, since_ns), since_ns) : NULL;
}

bool tree_take_descendant(struct process_tree *tree, int32_t pid)
{
    struct member *line[MOST_GENERATIONS];
    size_t count = 0;
    for (int32_t next = pid; count < COUNT_OF(line) && !map_get(&tree->members, (uint64_t)next);) {
        /* Most are strangers, and one that denies access is no gap in the recording. */
        HANDLE handle = native_open_process(next);
        bool is_young = handle && native_creation_time(handle) >= tree->attached;
        struct member *candidate = is_young ? open_candidate(tree, next) : NULL;
        windows_close(&handle);
        if (!candidate)
            break;
        line[count++] = candidate;
        next = candidate->parent_pid;
    }
    while (count-- > 0)
        admit_and_announce(tree, line[count],
                           is_child(tree, line[count]->parent_pid, line[count]->created));
    return map_get(&tree->members, (uint64_t)pid) != NULL;
}

void tree_take_arrivals(struct process_tree *tree)
{
    for (int32_t pid; (pid = job_next_arrival(&tree->job));) {
        struct member *candidate =
            map_get(&tree->members, (uint64_t)pid) ? NULL : open_candidate(tree, pid);
        if (candidate)
            admit_and_announce(tree, candidate, candidate->in_job);
    }
}

struct member *tree_take_listed(struct process_tree *tree, const struct nt_process *listed)
{
    struct member *member = map_get(&tree->members, (uint64_t)listed->pid);
    if (member)
        return member->created == listed->created ? member : NULL;
    if (!is_child(tree, listed->parent_pid, listed->created))
        return NULL;
    member = open_candidate(tree, listed->pid);
    return member ? admit_and_announce(tree, member, member->created == listed->created) : NULL;
}

void tree_settle(struct process_tree *tree, bool take_arrivals)
{
    struct account whole, present = {{0}};
    int64_t processes;
    bool has_totals = tree->can[CAN_JOB_TOTALS] && job_read(&tree->job, &whole, &processes);
    if (take_arrivals || !has_totals)
        tree_take_arrivals(tree);
    if (!has_totals || processes <= tree->seen_in_job)
        return;
    const struct member *member;
    MAP_FOR_EACH (member, &tree->members) {
        if (member->in_job) {
            struct account share = job_share_of(member->handle);
            account_add(&present, &share);
        }
    }
    ledger_settle(&tree->ledger, &whole, &present);
}

void tree_release(struct process_tree *tree, struct member *member)
{
    if (member->in_job && tree->can[CAN_JOB_TOTALS]) {
        struct account share = job_share_of(member->handle);
        account_add(&tree->ledger.departed, &share);
    }
    if (tree->departed.count >= DEPARTED_MAX) /* nearly all are long gone */
        map_free(&tree->departed);
    /* Its parent may keep it readable, and another source may tell of it late. */
    map_put(&tree->departed, (uint64_t)member->pid, mark_of(member->created));
    map_remove(&tree->members, (uint64_t)member->pid);
    free_member(member);
}

void tree_close(struct process_tree *tree)
{
    struct member *member;
    MAP_FOR_EACH (member, &tree->members)
        free_member(member);
    map_free(&tree->members);
    map_free(&tree->departed);
    job_close(&tree->job);
}
