#include "monitor/targets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "monitor/targets_match.h"

/* Every process, at one moment. */
struct census {
    ARRAY(struct candidate) all;
    ARRAY(void *) owned; /* their text */
    struct buffer scratch;
    bool *taken;
    bool out_of_memory;
};

static const char *keep(struct census *census, const void *bytes, size_t size)
{
    char *copy = calloc(1, size + 1);
    if (!copy || !ARRAY_PUSH(census->owned, copy)) {
        free(copy);
        census->out_of_memory = true;
        return "";
    }
    return size ? memcpy(copy, bytes, size) : copy;
}

static void count_process(void *context, const struct os_process_info *info)
{
    struct census *census = context;
    struct candidate candidate = {
        .pid = info->pid,
        .parent_pid = info->parent_pid,
        .birth = info->birth,
        .name = keep(census, info->name, strlen(info->name)),
        .program = "",
        .arguments = "",
        .script_path = "",
    };
    census->out_of_memory |= !ARRAY_PUSH(census->all, candidate);
}

static struct candidate *find_pid(const struct census *census, int32_t pid)
{
    for (size_t i = 0; i < census->all.count; i++)
        if (census->all.items[i].pid == pid)
            return &census->all.items[i];
    return NULL;
}

static bool census_take(struct census *census, struct error *error)
{
    if (!os_processes_each(count_process, census, error))
        return false;
    const struct candidate *ancestor = find_pid(census, os_own_parent_pid());
    while (ancestor && !ancestor->is_ancestor) {
        census->all.items[ancestor - census->all.items].is_ancestor = true;
        ancestor = candidate_parent(ancestor, census->all.items, census->all.count);
    }
    census->taken = calloc(census->all.count + 1, sizeof *census->taken);
    return (census->taken && !census->out_of_memory) || error_no_memory(error);
}

static void census_free(struct census *census)
{
    for (size_t i = 0; i < census->owned.count; i++)
        free(census->owned.items[i]);
    free((void *)census->owned.items);
    free(census->all.items);
    free(census->taken);
    buffer_free(&census->scratch);
}

static void describe(struct census *census, struct candidate *candidate, bool needs_real_paths)
{
    char path[OS_PATH_BYTES], real[OS_PATH_BYTES];
    buffer_clear(&census->scratch);
    os_process_arguments(candidate->pid, &census->scratch);
    candidate->arguments = keep(census, census->scratch.bytes, census->scratch.size);
    candidate->arguments_size = census->out_of_memory ? 0 : census->scratch.size;
    if (os_process_program(candidate->pid, path)) {
        const char *program = needs_real_paths && os_real_path(NULL, path, real) ? real : path;
        candidate->program = keep(census, program, strlen(program));
    }
    const char *script = needs_real_paths ? candidate_script(candidate) : NULL;
    if (script && os_process_folder(candidate->pid, path) && os_real_path(path, script, real))
        candidate->script_path = keep(census, real, strlen(real));
}

static struct target target_of(const struct candidate *candidate)
{
    struct target target = {.pid = candidate->pid};
    const char *script = candidate_script(candidate);
    char name[64], script_name[64];
    text_copy(name, sizeof name, candidate_name(candidate));
    text_copy(script_name, sizeof script_name, script ? text_file_name(script) : "");
    bool adds = script && strcmp(name, script_name) != 0;
    snprintf(target.label, sizeof target.label, "%s%s%s (pid %d)", name, adds ? " " : "",
             adds ? script_name : "", (int)candidate->pid);
    return target;
}

static struct os_process *pin(struct targets *targets, const struct candidate *candidate)
{
    struct os_process *process = os_process_open(candidate->pid, candidate->birth,
                                                 targets->refused ? NULL : &targets->refusal);
    targets->refused += !process;
    return process;
}

static bool choose(struct targets *targets, struct target target, struct error *error)
{
    if (ARRAY_PUSH(targets->pids, target.pid) && ARRAY_PUSH(targets->chosen, target))
        return true;
    os_process_close(target.process);
    return error_no_memory(error);
}

static bool is_chosen(const struct targets *targets, int32_t pid)
{
    for (size_t i = 0; i < targets->chosen.count; i++)
        if (targets->chosen.items[i].pid == pid)
            return true;
    return false;
}

static bool add_descendants(struct targets *targets, struct census *census, struct error *error)
{
    targets_add_descendants(census->all.items, census->all.count, census->taken);
    if (!ARRAY_RESERVE(targets->descendants, census->all.count) ||
        !ARRAY_RESERVE(targets->pids, targets->pids.count + census->all.count))
        return error_no_memory(error);
    for (size_t i = 0; i < census->all.count; i++) {
        const struct candidate *candidate = &census->all.items[i];
        if (!census->taken[i] || is_chosen(targets, candidate->pid))
            continue;
        struct target target = target_of(candidate);
        target.process = pin(targets, candidate);
        if (target.process) {
            targets->descendants.items[targets->descendants.count++] = target;
            targets->pids.items[targets->pids.count++] = target.pid;
        }
    }
    return true;
}

/* Takes over `process`, which may be NULL. */
static bool take_pid(struct targets *targets, int32_t pid, struct os_process *process,
                     struct error *error)
{
    struct census census = {0};
    struct target target = {.pid = pid};
    snprintf(target.label, sizeof target.label, "process %d", (int)pid);
    bool counted = census_take(&census, error);
    struct candidate *candidate = counted ? find_pid(&census, pid) : NULL;
    if (candidate) {
        describe(&census, candidate, false);
        target = target_of(candidate);
        census.taken[candidate - census.all.items] = true;
    }
    /* The census leaves this process out, so its children are found by their parent. */
    for (size_t i = 0; counted && pid == os_own_pid() && i < census.all.count; i++)
        census.taken[i] = census.all.items[i].parent_pid == pid;
    target.process = process;
    bool taken =
        choose(targets, target, error) && counted && add_descendants(targets, &census, error);
    census_free(&census);
    return taken;
}

static bool name_near_misses(const struct target_query *query, const struct census *census,
                             struct error *error)
{
    struct near_miss misses[NEAR_MISSES_MAX];
    size_t count = targets_near_misses(query, census->all.items, census->all.count, misses);
    char list[NEAR_MISSES_MAX * 128] = "";
    for (size_t i = 0; i < count; i++) {
        char name[80];
        text_copy(name, sizeof name, misses[i].name);
        size_t length = strlen(list);
        snprintf(list + length, sizeof list - length, "%s%s (pid %d)%s",
                 i ? ", " : "; did you mean ", name, (int)misses[i].pid, i + 1 < count ? "" : "?");
    }
    return error_set(error, "no process %s '%.300s'%s",
                     target_is_path(query->text) ? "runs" : "is named", query->text, list);
}

static bool choose_among(struct targets *targets, struct census *census, const size_t *matches,
                         size_t count, bool all, struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        const struct candidate *candidate = &census->all.items[matches[i]];
        struct target target = target_of(candidate);
        if (targets->chosen.count && !all) {
            if (!ARRAY_PUSH(targets->others, target))
                return error_no_memory(error);
            continue;
        }
        target.process = pin(targets, candidate);
        census->taken[matches[i]] = target.process != NULL;
        if (target.process && !choose(targets, target, error))
            return false;
    }
    return targets->chosen.count ? add_descendants(targets, census, error)
                                 : error_set(error, "%s", targets->refusal.text);
}

static bool find_by_text(struct targets *targets, struct census *census,
                         const struct target_wish *wish, struct error *error)
{
    char real[OS_PATH_BYTES];
    struct target_query query = {.text = wish->text};
    bool is_path = target_is_path(wish->text);
    if (is_path && !wish->is_remote)
        query.real_path = os_real_path(NULL, wish->text, real) ? real : wish->text;
    for (size_t i = 0; i < census->all.count; i++)
        describe(census, &census->all.items[i], is_path);
    size_t *matches = calloc(census->all.count + 1, sizeof *matches);
    if (!matches || census->out_of_memory) {
        free(matches);
        return error_no_memory(error);
    }
    size_t count = targets_match(&query, census->all.items, census->all.count, matches);
    bool found = count ? choose_among(targets, census, matches, count, wish->all, error)
                       : name_near_misses(&query, census, error);
    free(matches);
    return found;
}

bool targets_find(struct targets *targets, const struct target_wish *wish, struct error *error)
{
    const char *text = wish->text;
    int64_t pid = target_pid(text);
    if (pid == UNKNOWN) {
        struct census census = {0};
        bool found = census_take(&census, error) && find_by_text(targets, &census, wish, error);
        census_free(&census);
        return found;
    }
    if (pid == 0 || pid > INT32_MAX)
        return error_set(error, "there is no process %s", text);
    if (pid == os_own_pid())
        return error_set(error, "process %s is inferspy itself", text);
    struct os_process *process = os_process_open((int32_t)pid, UNKNOWN, error);
    return process && take_pid(targets, (int32_t)pid, process, error);
}

bool targets_take(struct targets *targets, int32_t pid, struct error *error)
{
    return take_pid(targets, pid, os_process_open(pid, UNKNOWN, NULL), error);
}

void targets_free(struct targets *targets)
{
    for (size_t i = 0; i < targets->chosen.count; i++)
        os_process_close(targets->chosen.items[i].process);
    for (size_t i = 0; i < targets->descendants.count; i++)
        os_process_close(targets->descendants.items[i].process);
    free(targets->chosen.items);
    free(targets->descendants.items);
    free(targets->others.items);
    free(targets->pids.items);
    *targets = (struct targets){0};
}

static bool has_ended(const struct target *target)
{
    return !target->process || os_process_has_ended(target->process);
}

static bool runs_among(const struct target *targets, size_t count, int32_t pid)
{
    for (size_t i = 0; i < count; i++)
        if (targets[i].pid == pid)
            return !has_ended(&targets[i]);
    return false;
}

bool targets_include(const struct targets *targets, int32_t pid)
{
    return runs_among(targets->chosen.items, targets->chosen.count, pid) ||
           runs_among(targets->descendants.items, targets->descendants.count, pid);
}

bool targets_have_ended(const struct targets *targets)
{
    for (size_t i = 0; i < targets->chosen.count; i++)
        if (!has_ended(&targets->chosen.items[i]))
            return false;
    return true;
}

struct note targets_ending(const struct targets *targets, struct os_ending *ending)
{
    const struct target *first = &targets->chosen.items[0];
    if (!has_ended(first))
        return (struct note){.kind = NOTE_TARGET_RUNNING, .text = ""};
    if (!first->process || !os_process_ending(first->process, ending))
        return (struct note){.kind = NOTE_TARGET_GONE, .text = ""};
    return (struct note){.kind = ending->signal ? NOTE_TARGET_SIGNAL : NOTE_TARGET_EXIT,
                         .value = ending->signal ? ending->signal : ending->code,
                         .text = ending->signal_name};
}

bool targets_each_runtime_user(void (*visit)(void *context, const struct runtime_user *user),
                               void *context, struct error *error)
{
    struct census census = {0};
    bool counted = census_take(&census, error);
    for (size_t i = 0; counted && i < census.all.count; i++) {
        struct candidate *candidate = &census.all.items[i];
        if (!os_process_has_runtime(candidate->pid))
            continue;
        describe(&census, candidate, false);
        struct target target = target_of(candidate);
        visit(context, &(struct runtime_user){candidate->pid, candidate_name(candidate),
                                              target.label, candidate->program});
    }
    census_free(&census);
    return counted;
}
