#include "sources/import/etl_survey.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "sources/etw/ort_events.h"

static char member;

static uint64_t mix(uint64_t a, uint64_t b)
{
    a *= UINT64_C(0x9E3779B97F4A7C15);
    return (a ^ a >> 29) + b;
}

static bool add_to(struct map *set, uint64_t key)
{
    return set->count < SURVEY_MAX_TASKS && map_put(set, key, &member);
}

bool survey_chose(const struct survey *survey, int32_t pid, int64_t born_ns)
{
    return map_get(&survey->chosen, mix((uint64_t)pid, (uint64_t)born_ns)) != NULL;
}

static int64_t birth_of(const struct survey *survey, int32_t pid)
{
    const int64_t *born_ns = map_get(&survey->births, (uint64_t)pid);
    return born_ns ? *born_ns : 0;
}

static bool choose(struct survey *survey, int32_t pid)
{
    if (!survey->first_pid)
        survey->first_pid = pid;
    return add_to(&survey->chosen, mix((uint64_t)pid, (uint64_t)birth_of(survey, pid)));
}

/* Windows ignores case in names, and people leave ".exe" off. */
static bool is_named(const char *name, const char *asked)
{
    for (; *asked; name++, asked++)
        if (tolower((unsigned char)*name) != tolower((unsigned char)*asked))
            return false;
    return !*name || strcmp(name, ".exe") == 0 || strcmp(name, ".EXE") == 0;
}

static bool was_asked_for(const struct survey *survey, int32_t pid, const char *name)
{
    char number[16];
    if (!survey->asked || pid <= 0)
        return false;
    snprintf(number, sizeof number, "%d", (int)pid);
    return strcmp(number, survey->asked) == 0 || (name && is_named(name, survey->asked));
}

static bool keep_elder(struct survey *survey, const struct etw_event *event)
{
    size_t size = sizeof *event + event->payload_size;
    struct etw_event *copy = survey->elder_bytes < SURVEY_MAX_BYTES ? memory_allocate(size) : NULL;
    if (!copy || !ARRAY_PUSH(survey->elders, copy)) {
        free(copy);
        return false;
    }
    survey->elder_bytes += size;
    *copy = *event;
    copy->opcode = KERNEL_ALIVE_AT_START;
    copy->payload = memcpy(copy + 1, event->payload, event->payload_size);
    copy->schema = copy->provider_traits = NULL;
    return true;
}

static uint64_t key_of(const struct kernel_event *event)
{
    uint64_t owner = mix(event->kind, (uint64_t)event->pid);
    return mix(owner, event->kind == KERNEL_IMAGE ? event->image.base : (uint64_t)event->tid);
}

/* What ends, or is listed, without having begun in the trace was there from its start. */
static bool follow_life(struct survey *survey, const struct etw_event *header,
                        const struct kernel_event *event)
{
    uint64_t key = key_of(event);
    bool is_in_new_process = event->kind != KERNEL_PROCESS && birth_of(survey, event->pid);
    if (is_in_new_process)
        return true;
    if (event->phase == KERNEL_BEGINS)
        return add_to(&survey->alive, key);
    bool began = event->phase == KERNEL_ENDS ? map_remove(&survey->alive, key)
                                             : map_get(&survey->alive, key);
    return began || map_get(&survey->old, key) ||
           (add_to(&survey->old, key) && keep_elder(survey, header));
}

static bool take_process(struct survey *survey, const struct etw_event *header,
                         const struct kernel_event *event)
{
    char name[256];
    uint64_t pid = (uint64_t)event->pid;
    if (event->phase == KERNEL_BEGINS) {
        free(map_remove(&survey->births, pid));
        int64_t *born_ns = memory_allocate(sizeof *born_ns);
        if (!born_ns || !map_put(&survey->births, pid, born_ns)) {
            free(born_ns);
            return false;
        }
        *born_ns = header->time_ns;
    }
    if (was_asked_for(survey, event->pid, kernel_event_name(event, name, sizeof name)) &&
        !choose(survey, event->pid))
        return false;
    if (event->phase == KERNEL_ENDS)
        free(map_remove(&survey->births, pid));
    return follow_life(survey, header, event);
}

static bool take_kernel_event(struct survey *survey, const struct etw_event *header,
                              const struct kernel_event *event)
{
    survey->samples += event->kind == KERNEL_SAMPLE;
    survey->switches += event->kind == KERNEL_SWITCH;
    survey->switch_batches += event->kind == KERNEL_SWITCH_BATCH;
    if (event->kind == KERNEL_SAMPLE || event->kind == KERNEL_SWITCH)
        survey->last_measured_ns = max_i64(survey->last_measured_ns, header->time_ns);
    if (event->kind == KERNEL_SAMPLE_INTERVAL && !survey->sample_interval_ns)
        survey->sample_interval_ns = event->interval_ns;
    if (event->kind == KERNEL_ARCHITECTURE)
        survey->architecture = event->architecture;
    if (event->kind == KERNEL_PROCESS)
        return take_process(survey, header, event);
    return (event->kind != KERNEL_THREAD && event->kind != KERNEL_IMAGE) ||
           follow_life(survey, header, event);
}

bool survey_take(struct survey *survey, const struct etw_event *event)
{
    enum kernel_group group = kernel_group_of(&event->provider);
    struct kernel_event kernel;
    survey->events++;
    survey->last_ns = max_i64(survey->last_ns, event->time_ns);
    if (group != KERNEL_GROUP_TRACE && (!survey->first_ns || event->time_ns < survey->first_ns))
        survey->first_ns = event->time_ns;
    if (group != KERNEL_GROUP_NONE)
        return !kernel_event_read(event, &kernel) || take_kernel_event(survey, event, &kernel);

    bool is_runtime = guid_equal(&event->provider, &ort_provider) && event->pid > 0;
    survey->runtime_events += is_runtime;
    if (is_runtime)
        survey->last_measured_ns = max_i64(survey->last_measured_ns, event->time_ns);
    /* A trace with no kernel events shows a process only as the writer of others. */
    if (survey->asked ? was_asked_for(survey, event->pid, NULL) && !survey->chosen.count
                      : is_runtime)
        return choose(survey, event->pid);
    return true;
}

void survey_free(struct survey *survey)
{
    for (size_t i = 0; i < survey->elders.count; i++)
        free(survey->elders.items[i]);
    free((void *)survey->elders.items);
    int64_t *born_ns;
    MAP_FOR_EACH (born_ns, &survey->births)
        free(born_ns);
    map_free(&survey->births);
    map_free(&survey->alive);
    map_free(&survey->old);
    map_free(&survey->chosen);
}
