#include "monitor/target_rules.h"

#include "base/text.h"
#include "monitor/targets_match.h"
#include "os/containers.h"

/* A candidate, with room for its text. Each part is read when a rule first needs it. */
struct portrait {
    struct candidate candidate;
    struct buffer arguments;
    char program[OS_PATH_BYTES], script[OS_PATH_BYTES];
    bool has_real_paths;
};

static void take_info(void *context, const struct os_process_info *info)
{
    struct suspect *suspect = context;
    *suspect = (struct suspect){info->pid, info->parent_pid, info->birth, ""};
    text_copy(suspect->name, sizeof suspect->name, info->name);
}

bool suspect_read(struct suspect *suspect, int32_t pid)
{
    suspect->pid = 0;
    os_process_visit(pid, take_info, suspect);
    return suspect->pid != 0;
}

static void draw(struct portrait *portrait, const struct suspect *suspect)
{
    if (portrait->candidate.pid)
        return;
    struct buffer *arguments = &portrait->arguments;
    os_process_arguments(suspect->pid, arguments);
    portrait->candidate = (struct candidate){
        .pid = suspect->pid,
        .name = suspect->name,
        .program = os_process_program(suspect->pid, portrait->program) ? portrait->program : "",
        .arguments = arguments->size ? (const char *)arguments->bytes : "",
        .arguments_size = arguments->size,
        .script_path = "",
    };
}

static void resolve_paths(struct portrait *portrait)
{
    struct candidate *candidate = &portrait->candidate;
    char path[OS_PATH_BYTES];
    if (portrait->has_real_paths)
        return;
    portrait->has_real_paths = true;
    const char *script = candidate_script(candidate);
    if (script && os_process_folder(candidate->pid, path) &&
        os_real_path(path, script, portrait->script))
        candidate->script_path = portrait->script;
    if (*candidate->program && os_real_path(NULL, candidate->program, path))
        text_copy(portrait->program, sizeof portrait->program, path);
}

static bool is_meant(const struct portrait *portrait, const char *text, const char *real_path)
{
    size_t match;
    return targets_match(&(struct target_query){text, real_path}, &portrait->candidate, 1, &match);
}

/* As spelled, for a path inside a container; and resolved anew, since a deployment moves links. */
static bool runs_path(struct portrait *portrait, const char *path)
{
    char real[OS_PATH_BYTES];
    resolve_paths(portrait);
    return is_meant(portrait, path, NULL) ||
           (os_real_path(NULL, path, real) && is_meant(portrait, path, real));
}

static bool takes(const struct config_target *rule, const struct suspect *suspect,
                  struct portrait *portrait)
{
    if (rule->cgroup)
        return os_process_is_in_cgroup(suspect->pid, rule->cgroup);
    if (!rule->name && !rule->path)
        return rule->pid == suspect->pid;
    draw(portrait, suspect);
    return rule->name ? is_meant(portrait, rule->name, NULL) : runs_path(portrait, rule->path);
}

const struct config_target *target_rules_match(const struct target_rules *rules,
                                               const struct suspect *suspect, bool only_cgroups)
{
    struct portrait portrait = {0};
    const struct config_target *found = NULL, *any_runtime = NULL;
    for (size_t i = 0; i < rules->count && !found; i++) {
        const struct config_target *rule = &rules->items[i];
        if (only_cgroups && !rule->cgroup)
            continue;
        if (rule->all_ort)
            any_runtime = any_runtime ? any_runtime : rule;
        else if (takes(rule, suspect, &portrait))
            found = rule;
    }
    buffer_free(&portrait.arguments);
    return !found && any_runtime && os_process_has_runtime(suspect->pid) ? any_runtime : found;
}

void target_rules_label(const struct config_target *rule, const struct suspect *suspect,
                        char label[TARGET_LABEL_BYTES])
{
    if (rule && rule->label && *rule->label) {
        text_copy(label, TARGET_LABEL_BYTES, rule->label);
        return;
    }
    struct portrait portrait = {0};
    draw(&portrait, suspect);
    const char *script = candidate_script(&portrait.candidate);
    text_copy(label, TARGET_LABEL_BYTES,
              script ? text_file_name(script) : candidate_name(&portrait.candidate));
    buffer_free(&portrait.arguments);
}
