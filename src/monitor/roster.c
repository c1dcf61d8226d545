#include "monitor/roster.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "monitor/scout.h"
#include "os/clock.h"
#include "os/containers.h"
#include "os/thread.h"

#define MOST_GENERATIONS 16
/* By then the sources have found the children that a process had when it was taken. */
#define SETTLING_NS (3 * NS_PER_S)
#define SIGNAL_STATUS_BASE 128
/* For a process that reported through the hook, and ended before it could be read. */
#define UNKNOWN_LABEL "unknown"

/* What a process is labelled with. Its children share it, unless they are in another container. */
struct family {
    size_t members;
    const struct config_target *rule; /* or NULL */
    char label[TARGET_LABEL_BYTES];
    struct container_facts container;
};

struct enlisted {
    struct family *family;
    struct os_process *handle; /* a root's, if it may be read */
    bool is_root;
    int32_t parent_pid; /* a root's */
    /* When it was taken, if it was running by then; 0 for one that was followed from its birth. */
    int64_t adopted_ns;
};

struct find {
    struct suspect suspect;
    struct family *family; /* NULL for a descendant */
};

struct finds {
    ARRAY(struct find) list;
};

struct roster {
    struct target_rules rules;
    struct source_context *context;
    struct map members; /* by pid */
    struct process_definition labels;

    struct scout *scout;
    struct os_thread *thread;
    struct os_event *stop;
    int64_t first_round_ns;
    struct os_mutex *mail; /* guards the finds */
    struct finds finds;
    atomic_bool has_finds;
};

/* It can block. */
static struct family *found_family(const struct config_target *rule, const struct suspect *suspect)
{
    struct family *family = calloc(1, sizeof *family);
    if (!family)
        return NULL;
    family->rule = rule;
    target_rules_label(rule, suspect, family->label);
    os_container_identify(suspect->pid, &family->container);
    os_container_name(suspect->pid, &family->container);
    return family;
}

static void post(struct roster *roster, struct find find)
{
    os_mutex_lock(roster->mail);
    if (!ARRAY_PUSH(roster->finds.list, find))
        free(find.family);
    roster->has_finds = true;
    os_mutex_unlock(roster->mail);
}

static void take_find(void *context, const struct suspect *suspect,
                      const struct config_target *rule)
{
    post(context, (struct find){*suspect, rule ? found_family(rule, suspect) : NULL});
}

void roster_ask(struct roster *roster, int32_t pid)
{
    struct suspect suspect;
    if (suspect_read(&suspect, pid))
        post(roster, (struct find){suspect,
                                   found_family(target_rules_match(&roster->rules, &suspect, false),
                                                &suspect)});
}

static void keep_looking(void *argument)
{
    struct roster *roster = argument;
    for (int64_t due_ns = roster->first_round_ns; !os_event_wait(roster->stop, due_ns);)
        due_ns = scout_round(roster->scout);
}

static bool start_scout(struct roster *roster)
{
    if (!(roster->stop = os_event_create()) ||
        !(roster->scout = scout_create(&roster->rules, take_find, roster)))
        return false;
    roster->first_round_ns = scout_round(roster->scout);
    roster->thread = os_thread_start("scout", keep_looking, roster);
    return roster->thread != NULL;
}

struct roster *roster_create(const struct target_rules *rules, struct source_context *context)
{
    struct roster *roster = calloc(1, sizeof *roster);
    if (!roster)
        return NULL;
    roster->rules = *rules;
    roster->context = context;
    if ((roster->mail = os_mutex_create()) && (!rules->count || start_scout(roster)))
        return roster;
    roster_destroy(roster);
    return NULL;
}

static void free_member(struct enlisted *member)
{
    if (--member->family->members == 0)
        free(member->family);
    os_process_close(member->handle);
    free(member);
}

void roster_destroy(struct roster *roster)
{
    if (!roster)
        return;
    if (roster->thread)
        os_event_signal(roster->stop);
    os_thread_join(roster->thread);
    scout_destroy(roster->scout);
    for (size_t i = 0; i < roster->finds.list.count; i++)
        free(roster->finds.list.items[i].family);
    free(roster->finds.list.items);
    struct enlisted *member;
    MAP_FOR_EACH (member, &roster->members)
        free_member(member);
    map_free(&roster->members);
    os_event_destroy(roster->stop);
    os_mutex_destroy(roster->mail);
    free(roster);
}

/* Takes over a family that has no member yet. Takes NULL for it. */
static struct enlisted *enlist(struct roster *roster, int32_t pid, struct family *family)
{
    struct enlisted *member = family ? calloc(1, sizeof *member) : NULL;
    if (member && map_put(&roster->members, (uint64_t)pid, member)) {
        member->family = family;
        family->members++;
        return member;
    }
    if (family && !family->members)
        free(family);
    free(member);
    return NULL;
}

static bool is_same_place(const struct container_facts *a, const struct container_facts *b)
{
    return strcmp(a->id, b->id) == 0 && strcmp(a->unit, b->unit) == 0;
}

/* A container's runtime may be the target, and its descendants in containers of their own. */
static struct family *family_of_child(struct family *parents, int32_t pid)
{
    struct container_facts place;
    if (!os_container_identify(pid, &place) || !*place.id ||
        is_same_place(&place, &parents->container))
        return parents;
    struct family *family = malloc(sizeof *family);
    if (!family)
        return parents;
    os_container_name(pid, &place);
    *family = *parents;
    family->members = 0;
    family->container = place;
    return family;
}

/* A shell or a health check that is started inside a cgroup is not its service's root. */
static bool joins_a_root(const struct roster *roster, const struct family *family)
{
    if (!family->rule || !family->rule->cgroup)
        return false;
    const struct enlisted *member;
    MAP_FOR_EACH (member, &roster->members)
        if (member->is_root && member->family->rule == family->rule &&
            is_same_place(&member->family->container, &family->container))
            return true;
    return false;
}

static struct enlisted *enlist_root(struct roster *roster, const struct suspect *suspect,
                                    struct family *family, struct os_process *handle)
{
    bool is_root = family && !joins_a_root(roster, family);
    struct enlisted *member = enlist(roster, suspect->pid, family);
    if (!member) {
        os_process_close(handle);
        return NULL;
    }
    member->is_root = is_root;
    member->parent_pid = suspect->parent_pid;
    member->handle = handle;
    return member;
}

/* Takes over its family. False if it is not new, or cannot be had. */
static bool enlist_find(struct roster *roster, const struct find *find, int64_t now_ns)
{
    const struct suspect *suspect = &find->suspect;
    const struct enlisted *parent = map_get(&roster->members, (uint64_t)suspect->parent_pid);
    struct os_process *handle = NULL;
    struct error why;
    struct suspect again;
    if (!map_get(&roster->members, (uint64_t)suspect->pid) && (parent || find->family) &&
        !(handle = os_process_open(suspect->pid, suspect->birth, &why)) &&
        suspect_read(&again, suspect->pid) && again.birth == suspect->birth)
        recorder_unavailable(roster->context->recorder, "some targets", why.text, NULL);

    struct enlisted *member = NULL;
    if (handle && !parent) {
        member = enlist_root(roster, suspect, find->family, handle);
    } else {
        if (handle)
            member = enlist(roster, suspect->pid, family_of_child(parent->family, suspect->pid));
        os_process_close(handle);
        free(find->family);
    }
    if (member)
        member->adopted_ns = now_ns;
    return member != NULL;
}

static int by_age(const void *left, const void *right)
{
    const struct suspect *a = &((const struct find *)left)->suspect;
    const struct suspect *b = &((const struct find *)right)->suspect;
    return a->birth != b->birth ? (a->birth > b->birth) - (a->birth < b->birth) : a->pid - b->pid;
}

void roster_adopt(struct roster *roster, int64_t now_ns)
{
    if (!roster->has_finds)
        return;
    os_mutex_lock(roster->mail);
    struct finds finds = roster->finds;
    roster->finds = (struct finds){0};
    roster->has_finds = false;
    os_mutex_unlock(roster->mail);

    if (finds.list.count)
        qsort(finds.list.items, finds.list.count, sizeof(struct find), by_age);
    const struct activity_sink *sink = &roster->context->activity;
    for (size_t i = 0; i < finds.list.count; i++) {
        const struct suspect *suspect = &finds.list.items[i].suspect;
        if (enlist_find(roster, &finds.list.items[i], now_ns))
            sink->emit(sink->context, &(struct activity){.kind = ACTIVITY_PROCESS_START,
                                                         .pid = suspect->pid,
                                                         .time_ns = now_ns,
                                                         .text = suspect->name,
                                                         .start.parent_pid = suspect->parent_pid});
    }
    free(finds.list.items);
}

static const struct enlisted *find_ancestor(const struct roster *roster, struct suspect suspect)
{
    for (int generation = 0; generation < MOST_GENERATIONS; generation++) {
        const struct enlisted *parent = map_get(&roster->members, (uint64_t)suspect.parent_pid);
        int64_t birth = suspect.birth;
        if (parent || !suspect_read(&suspect, suspect.parent_pid) || suspect.birth > birth)
            return parent;
    }
    return NULL;
}

static struct enlisted *enlist_descendant(struct roster *roster, const struct activity *start,
                                          const struct enlisted *elder)
{
    struct enlisted *member =
        enlist(roster, start->pid, family_of_child(elder->family, start->pid));
    int64_t now_ns = os_clock_ns();
    /* With no news of its birth, it may be older than our hold on its parent. */
    bool may_be_older =
        !start->start.parent_pid && elder->adopted_ns && now_ns - elder->adopted_ns < SETTLING_NS;
    if (member && (start->start.was_running || may_be_older))
        member->adopted_ns = now_ns;
    return member;
}

/* One that no rule has found yet: a member's descendant, or a caller on the hook's socket. */
static struct enlisted *enlist_stranger(struct roster *roster, const struct activity *start)
{
    int32_t pid = start->pid;
    const struct enlisted *elder = map_get(&roster->members, (uint64_t)start->start.parent_pid);
    struct suspect suspect;
    bool is_alive = !elder && suspect_read(&suspect, pid);
    if (is_alive)
        elder = find_ancestor(roster, suspect);
    else if (!elder)
        elder = map_get(&roster->members, (uint64_t)start->start.claimed_parent_pid);
    if (elder)
        return enlist_descendant(roster, start, elder);
    if (start->start.parent_pid)
        return NULL; /* the join meets its parent in time order, and takes the labels from that */

    struct family *family =
        is_alive ? found_family(target_rules_match(&roster->rules, &suspect, false), &suspect)
                 : calloc(1, sizeof *family);
    if (family && !is_alive)
        text_copy(family->label, sizeof family->label, UNKNOWN_LABEL);
    struct enlisted *member =
        is_alive ? enlist_root(roster, &suspect, family, os_process_open(pid, suspect.birth, NULL))
                 : enlist(roster, pid, family);
    if (member)
        member->adopted_ns = os_clock_ns();
    return member;
}

void roster_enter(struct roster *roster, struct activity *start)
{
    const struct enlisted *member = map_get(&roster->members, (uint64_t)start->pid);
    if (!member && !(member = enlist_stranger(roster, start)))
        return;
    const struct container_facts *place = &member->family->container;
    roster->labels = (struct process_definition){
        .target = member->family->label,
        .container = place->id,
        .container_name = place->name,
        .pod = place->pod,
        .pod_uid = place->pod_uid,
        .pod_namespace = place->pod_namespace,
        .unit = place->unit,
    };
    start->start.labels = &roster->labels;
    start->start.was_running |= member->adopted_ns != 0;
    start->start.unseen_until_ns = member->adopted_ns;
}

static int64_t status_of(struct os_process *handle)
{
    struct os_ending ending;
    if (!handle || !os_process_has_ended(handle) || !os_process_ending(handle, &ending))
        return UNKNOWN;
    return ending.signal ? SIGNAL_STATUS_BASE + ending.signal : ending.code;
}

void roster_leave(struct roster *roster, const struct activity *end)
{
    struct enlisted *member = map_get(&roster->members, (uint64_t)end->pid);
    if (!member)
        return;
    /* A worker's hook may have reported before a rule found its parent. */
    if (member->is_root && !map_get(&roster->members, (uint64_t)member->parent_pid))
        recorder_note(roster->context->recorder,
                      &(struct note){NOTE_ROOT_ENDED, end->time_ns, end->pid,
                                     status_of(member->handle), member->family->label});
    member->is_root = false;
}

void roster_forget(struct roster *roster, int32_t pid)
{
    struct enlisted *member = map_remove(&roster->members, (uint64_t)pid);
    if (member)
        free_member(member);
}
