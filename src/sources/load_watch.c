#include "sources/load_watch.h"

#include <stdlib.h>

#include "base/array.h"
#include "os/clock.h"
#include "os/processes.h"
#include "os/thread.h"

/* The pause after a round is a multiple of what the round cost, within these bounds. */
#define PAUSE_PER_COST 200
#define SHORTEST_PAUSE_NS (40 * NS_PER_MS)
#define LONGEST_PAUSE_NS (150 * NS_PER_MS)
/* Programs mostly load the runtime early, so a process is looked at less often as it ages. */
#define AGE_PER_GAP 4
#define LONGEST_GAP_NS (5 * NS_PER_S)
#define RELIST_NS (2 * NS_PER_S) /* to forget those that have ended */

struct known {
    int32_t pid;
    bool is_ignored;
    int64_t birth, listing;
    int64_t noticed_ns, due_ns;
    int64_t mapped_size; /* at the last look */
};

struct load_watch {
    struct os_pid_cursor cursor;
    struct map by_pid;
    struct map old_lineages;     /* a set */
    ARRAY(struct known *) known; /* in the order in which they were noticed */
    int64_t listings, listed_ns, round_ns;
    bool has_begun, out_of_memory;
    struct os_event *timer;
};

static struct known *know(struct load_watch *watch, int32_t pid)
{
    struct known *known = calloc(1, sizeof *known);
    if (!known || !ARRAY_RESERVE(watch->known, watch->known.count + 1) ||
        !map_put(&watch->by_pid, (uint64_t)pid, known)) {
        free(known);
        watch->out_of_memory = true;
        return NULL;
    }
    known->pid = pid;
    return watch->known.items[watch->known.count++] = known;
}

static void take_pid(void *context, int32_t pid, int64_t birth)
{
    struct load_watch *watch = context;
    struct known *known = map_get(&watch->by_pid, (uint64_t)pid);
    if (!known || known->birth != birth) {
        known = known ? known : know(watch, pid);
        if (!known)
            return;
        *known = (struct known){
            .pid = pid,
            .is_ignored = !watch->has_begun,
            .birth = birth,
            .noticed_ns = os_clock_ns(),
            .mapped_size = UNKNOWN,
        };
    }
    known->listing = watch->listings;
}

static bool list(struct load_watch *watch, struct error *error)
{
    watch->listings++;
    watch->listed_ns = os_clock_ns();
    if (!os_pids_each(take_pid, watch, error))
        return false;
    size_t count = 0;
    for (size_t i = 0; i < watch->known.count; i++) {
        struct known *known = watch->known.items[i];
        if (known->listing == watch->listings)
            watch->known.items[count++] = known;
        else
            free(map_remove(&watch->by_pid, (uint64_t)known->pid));
    }
    watch->known.count = count;
    return true;
}

static void take_lineage(void *context, const struct os_process_info *info)
{
    struct load_watch *watch = context;
    if (info->lineage && !map_put(&watch->old_lineages, (uint64_t)info->lineage, watch))
        watch->out_of_memory = true;
}

struct load_watch *load_watch_open(struct error *error)
{
    struct load_watch *watch = calloc(1, sizeof *watch);
    if (!watch) {
        error_no_memory(error);
        return NULL;
    }
    watch->timer = os_event_create();
    os_new_pids_each(&watch->cursor, take_pid, watch, NULL);
    if (os_processes_each(take_lineage, watch, error) && list(watch, error) &&
        ((watch->timer && !watch->out_of_memory) || error_no_memory(error))) {
        watch->has_begun = true;
        return watch;
    }
    load_watch_close(watch);
    return NULL;
}

static bool is_fork_of_old_program(const struct load_watch *watch, int32_t pid)
{
    int64_t lineage = os_process_forked_from(pid);
    return lineage && map_get(&watch->old_lineages, (uint64_t)lineage);
}

static struct known *look(struct load_watch *watch, int64_t now_ns)
{
    for (size_t i = 0; i < watch->known.count; i++) {
        struct known *known = watch->known.items[i];
        if (known->is_ignored || now_ns < known->due_ns)
            continue;
        known->due_ns =
            now_ns + min_i64((now_ns - known->noticed_ns) / AGE_PER_GAP, LONGEST_GAP_NS);
        int64_t size = os_process_mapped_size(known->pid);
        if (size != UNKNOWN && size == known->mapped_size)
            continue;
        known->mapped_size = size;
        /* In this order, a fork that starts a program meanwhile is not judged by its old maps. */
        if (!is_fork_of_old_program(watch, known->pid) && os_process_has_runtime(known->pid))
            return known;
    }
    return NULL;
}

bool load_watch_wait(struct load_watch *watch, int64_t deadline_ns, struct newcomer *newcomer)
{
    for (;;) {
        os_event_wait(watch->timer, min_i64(watch->round_ns, deadline_ns));
        int64_t now_ns = os_clock_ns();
        if (now_ns >= watch->round_ns) {
            int64_t cpu_ns = os_own_cpu_ns();
            if (now_ns - watch->listed_ns >= RELIST_NS)
                list(watch, NULL);
            else
                os_new_pids_each(&watch->cursor, take_pid, watch, NULL);
            struct known *found = look(watch, now_ns);
            if (found) {
                found->is_ignored = true;
                *newcomer = (struct newcomer){.pid = found->pid, .since_ns = os_clock_ns()};
                return true;
            }
            int64_t pause_ns = (os_own_cpu_ns() - cpu_ns) * PAUSE_PER_COST;
            watch->round_ns =
                now_ns + min_i64(max_i64(pause_ns, SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS);
        }
        if (now_ns >= deadline_ns)
            return false;
    }
}

void load_watch_close(struct load_watch *watch)
{
    if (!watch)
        return;
    for (size_t i = 0; i < watch->known.count; i++)
        free(watch->known.items[i]);
    free((void *)watch->known.items);
    map_free(&watch->by_pid);
    map_free(&watch->old_lineages);
    os_event_destroy(watch->timer);
    free(watch);
}
