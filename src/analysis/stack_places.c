/* Each span marks only the first sample that it covers, so memory does not grow with the spans. */
#include "analysis/stack_places.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "timeline/file.h"

/* A sample's time, on the line of its thread or of its process. */
struct moment {
    uint64_t line;
    int64_t time_ns;
    int64_t covered_to_ns; /* the latest end of the spans that cover it */
};

struct moments {
    struct moment *items; /* by line and time */
    size_t count;
};

struct places {
    const char *session;
    struct moments of_threads, of_processes;
    struct map callers;   /* the threads that make blocking calls */
    struct map processes; /* those with a wanted session */
};

static int compare_moments(const void *left, const void *right)
{
    const struct moment *a = left, *b = right;
    if (a->line != b->line)
        return a->line < b->line ? -1 : 1;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static bool list_moments(struct moments *moments, const struct stack_profile *profile,
                         bool of_threads)
{
    moments->count = profile->samples.count;
    moments->items = calloc(moments->count + 1, sizeof *moments->items);
    if (!moments->items)
        return false;
    for (size_t i = 0; i < moments->count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        moments->items[i].line = task_names_key(sample->pid, of_threads ? sample->tid : 0);
        moments->items[i].time_ns = sample->time_ns;
    }
    qsort(moments->items, moments->count, sizeof *moments->items, compare_moments);
    return true;
}

/* The first on the line from `time_ns` on; or NULL. */
static struct moment *first_from(const struct moments *moments, uint64_t line, int64_t time_ns)
{
    const struct moment wanted = {.line = line, .time_ns = time_ns};
    size_t low = 0, high = moments->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_moments(&moments->items[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < moments->count && moments->items[low].line == line ? &moments->items[low] : NULL;
}

static void cover(struct moments *moments, uint64_t line, const struct span *span)
{
    struct moment *first = first_from(moments, line, span->start_ns);
    if (first)
        first->covered_to_ns = max_i64(first->covered_to_ns, span->end_ns);
}

static void spread_covers(struct moments *moments)
{
    for (size_t i = 1; i < moments->count; i++) {
        struct moment *moment = &moments->items[i];
        if (moment[-1].line == moment->line)
            moment->covered_to_ns = max_i64(moment->covered_to_ns, moment[-1].covered_to_ns);
    }
}

static bool is_covered(const struct moments *moments, uint64_t line, int64_t time_ns)
{
    const struct moment *moment = first_from(moments, line, time_ns);
    return moment && time_ns < moment->covered_to_ns;
}

static bool on_define(void *context, struct entry *entry)
{
    struct places *places = context;
    const struct definition *definition = entry->definition;
    if (definition->kind != DEFINITION_SESSION)
        return true;
    char id[16];
    snprintf(id, sizeof id, "%" PRIu32, definition->id);
    bool is_wanted = !places->session || strcmp(places->session, id) == 0 ||
                     strcmp(places->session, definition->session.model) == 0;
    entry->user = is_wanted ? places : NULL;
    return !is_wanted ||
           map_put(&places->processes, task_names_key(definition->session.pid, 0), places);
}

static bool on_span(void *context, struct entry *session, const struct span *span)
{
    struct places *places = context;
    if (span->kind != SPAN_INFERENCE)
        return true;
    int64_t pid = session->definition->session.pid;
    uint64_t thread = task_names_key(pid, span->tid);
    if (session->user)
        cover(&places->of_processes, task_names_key(pid, 0), span);
    if (span->call == CALL_ASYNC)
        return true;
    if (session->user)
        cover(&places->of_threads, thread, span);
    return map_put(&places->callers, thread, places);
}

static bool is_inside(const struct places *places, const struct profile_sample *sample)
{
    uint64_t thread = task_names_key(sample->pid, sample->tid);
    if (map_get(&places->callers, thread))
        return is_covered(&places->of_threads, thread, sample->time_ns);
    return sample->family != FAMILY_PYTHON &&
           is_covered(&places->of_processes, task_names_key(sample->pid, 0), sample->time_ns);
}

static void drop_unwanted(struct places *places, struct stack_profile *profile, bool wants_inside)
{
    spread_covers(&places->of_threads);
    spread_covers(&places->of_processes);
    size_t kept = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        if (is_inside(places, sample) == wants_inside &&
            (!places->session || map_get(&places->processes, task_names_key(sample->pid, 0))))
            profile->samples.items[kept++] = *sample;
    }
    profile->samples.count = kept;
}

bool stack_places_filter(struct stack_profile *profile, const char *path,
                         const struct stack_filter *filter, struct error *error)
{
    struct places places = {.session = filter->session};
    const struct consumer consumer = {.context = &places, .define = on_define, .span = on_span};
    struct losses losses = {0};
    bool done = ((list_moments(&places.of_threads, profile, true) &&
                  list_moments(&places.of_processes, profile, false)) ||
                 error_no_memory(error)) &&
                recording_file_read(path, &consumer, &losses, error);
    if (done && filter->session && !places.processes.count)
        done = error_set(error,
                         "%s has no session or model %s: `inferspy report --by session` lists them",
                         path, filter->session);
    if (done)
        drop_unwanted(&places, profile, filter->place != STACKS_OUTSIDE);
    free(places.of_threads.items);
    free(places.of_processes.items);
    map_free(&places.callers);
    map_free(&places.processes);
    return done;
}
