#include "monitor/scout.h"

#include <stdlib.h>

#include "base/map.h"
#include "os/clock.h"
#include "os/processes.h"

/* The pause after a round is a multiple of what the round took, within these bounds. */
#define PAUSE_PER_COST 2000
#define SHORTEST_PAUSE_NS (200 * NS_PER_MS)
#define LONGEST_PAUSE_NS NS_PER_S
/* A process mostly becomes what it will be early, so it is looked at less often as it ages. */
#define AGE_PER_GAP 4
#define LONGEST_GAP_NS (10 * NS_PER_S)
#define RELIST_NS (5 * NS_PER_S) /* to forget those that have ended */
#define MOST_GENERATIONS 64
#define NEVER INT64_MAX

struct sighting {
    int32_t pid;
    bool is_taken;
    int64_t birth, listing;
    int64_t noticed_ns, due_ns, judged_ns;
    int64_t mapped_size; /* at the last look */
};

struct scout {
    struct target_rules rules;
    bool has_cgroup_rule;
    scout_report *report;
    void *context;
    struct map by_pid;
    struct os_pid_cursor cursor;
    int64_t listings, listed_ns, now_ns;
};

struct scout *scout_create(const struct target_rules *rules, scout_report *report, void *context)
{
    struct scout *scout = malloc(sizeof *scout);
    if (!scout)
        return NULL;
    *scout = (struct scout){.rules = *rules, .report = report, .context = context};
    for (size_t i = 0; i < rules->count; i++)
        scout->has_cgroup_rule |= rules->items[i].cgroup != NULL;
    return scout;
}

void scout_destroy(struct scout *scout)
{
    if (!scout)
        return;
    struct sighting *sighting;
    MAP_FOR_EACH (sighting, &scout->by_pid)
        free(sighting);
    map_free(&scout->by_pid);
    free(scout);
}

static void take_pid(void *context, int32_t pid, int64_t birth)
{
    struct scout *scout = context;
    struct sighting *sighting = map_get(&scout->by_pid, (uint64_t)pid);
    if (sighting && sighting->birth == birth) {
        sighting->listing = scout->listings;
        return;
    }
    if (!sighting && (!(sighting = malloc(sizeof *sighting)) ||
                      !map_put(&scout->by_pid, (uint64_t)pid, sighting))) {
        free(sighting); /* the next listing tries again */
        return;
    }
    *sighting = (struct sighting){.pid = pid,
                                  .birth = birth,
                                  .listing = scout->listings,
                                  .noticed_ns = scout->now_ns,
                                  .mapped_size = UNKNOWN};
}

static void relist(struct scout *scout)
{
    scout->listings++;
    scout->listed_ns = scout->now_ns;
    if (!os_pids_each(take_pid, scout, NULL))
        return;
    struct sighting *sighting;
    for (size_t position = 0; (sighting = map_next(&scout->by_pid, &position));) {
        if (sighting->listing == scout->listings)
            continue;
        free(map_remove(&scout->by_pid, (uint64_t)sighting->pid));
        position--; /* the removal may have moved a later entry into this slot */
    }
}

/* A process that is being looked at. */
struct lead {
    struct sighting *sighting;
    struct suspect suspect;
    bool is_unchanged;
};

/* False if there is nothing new to learn of it. */
static bool take_up(const struct scout *scout, struct sighting *sighting, struct lead *lead)
{
    if (sighting->is_taken || sighting->due_ns == NEVER)
        return false;
    int64_t gap_ns = min_i64((scout->now_ns - sighting->noticed_ns) / AGE_PER_GAP, LONGEST_GAP_NS);
    sighting->due_ns = scout->now_ns + gap_ns;
    int64_t size = os_process_mapped_size(sighting->pid);
    /* The kernel's own threads, which are most of a quiet machine's processes, map nothing. */
    if (size == 0 && scout->listings == 1 && scout->now_ns == scout->listed_ns) {
        sighting->noticed_ns -= AGE_PER_GAP * LONGEST_GAP_NS;
        sighting->due_ns = scout->now_ns + LONGEST_GAP_NS;
    }
    lead->sighting = sighting;
    lead->is_unchanged = size != UNKNOWN && size == sighting->mapped_size;
    sighting->mapped_size = size;
    if ((lead->is_unchanged && !scout->has_cgroup_rule) ||
        !suspect_read(&lead->suspect, sighting->pid))
        return false;
    if (lead->suspect.parent_pid == os_own_pid()) /* a helper of ours, such as py-spy */
        sighting->due_ns = NEVER;
    return sighting->due_ns != NEVER;
}

static struct sighting *parent_of(const struct scout *scout, const struct suspect *suspect)
{
    struct sighting *parent = map_get(&scout->by_pid, (uint64_t)suspect->parent_pid);
    /* Windows keeps a dead parent's pid, which a younger process may have taken. */
    return parent && parent->birth <= suspect->birth ? parent : NULL;
}

/* Its ancestors are judged first, so that a worker is never taken for its service's root. */
static void look(struct scout *scout, struct sighting *sighting)
{
    struct lead line[MOST_GENERATIONS];
    size_t count = 0;
    while (sighting && sighting->judged_ns != scout->now_ns && count < COUNT_OF(line)) {
        sighting->judged_ns = scout->now_ns;
        if (!take_up(scout, sighting, &line[count]))
            break;
        sighting = parent_of(scout, &line[count++].suspect);
    }
    while (count-- > 0) {
        const struct lead *lead = &line[count];
        const struct sighting *parent = parent_of(scout, &lead->suspect);
        bool descends = parent && parent->is_taken;
        const struct config_target *rule =
            descends ? NULL : target_rules_match(&scout->rules, &lead->suspect, lead->is_unchanged);
        lead->sighting->is_taken = descends || rule;
        if (lead->sighting->is_taken)
            scout->report(scout->context, &lead->suspect, rule);
    }
}

int64_t scout_round(struct scout *scout)
{
    bool is_first = !scout->listings;
    scout->now_ns = os_clock_ns();
    os_new_pids_each(&scout->cursor, take_pid, scout, NULL);
    if (is_first || scout->now_ns - scout->listed_ns >= RELIST_NS)
        relist(scout);
    struct sighting *sighting;
    MAP_FOR_EACH (sighting, &scout->by_pid) {
        if (is_first) /* most of these are old */
            sighting->noticed_ns -= AGE_PER_GAP * LONGEST_PAUSE_NS;
        if (sighting->due_ns <= scout->now_ns)
            look(scout, sighting);
    }
    int64_t end_ns = os_clock_ns(), pause_ns = (end_ns - scout->now_ns) * PAUSE_PER_COST;
    return end_ns + min_i64(max_i64(pause_ns, SHORTEST_PAUSE_NS), LONGEST_PAUSE_NS);
}
