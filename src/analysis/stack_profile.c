#include "analysis/stack_profile.h"

#include <stdlib.h>

#include "analysis/stack_places.h"
#include "timeline/file.h"

struct gathering {
    struct stack_profile *profile;
    enum stack_languages languages;
    bool has_native, is_too_large;
};

static bool on_chunk(void *context, const struct chunk_times *times)
{
    const struct gathering *gathering = context;
    range_take_chunk(&gathering->profile->range, times);
    return true;
}

static bool on_define(void *context, struct entry *entry)
{
    struct stack_profile *profile = ((struct gathering *)context)->profile;
    const struct definition *definition = entry->definition;
    if (definition->kind == DEFINITION_RECORDING) {
        range_take_recording(&profile->range, &definition->recording);
        profile->target_pid = definition->recording.target_pid;
    }
    if (definition->kind == DEFINITION_IMAGE)
        return image_index_define(&profile->table.images, entry);
    return task_names_define(&profile->names, definition);
}

static bool on_retire(void *context, struct entry *entry, int64_t time_ns)
{
    const struct gathering *gathering = context;
    (void)time_ns;
    if (entry->definition->kind == DEFINITION_IMAGE)
        image_index_retire(&gathering->profile->table.images, entry);
    return true;
}

static bool is_wanted(struct gathering *gathering, int64_t time_ns, bool is_python)
{
    gathering->profile->recorded++;
    return range_holds(&gathering->profile->range, time_ns) &&
           gathering->languages != (is_python ? STACKS_NATIVE : STACKS_PYTHON);
}

static bool keep(struct gathering *gathering, const struct numbered_stack *stack)
{
    struct stack_profile *profile = gathering->profile;
    struct profile_sample sample = {
        .time_ns = stack->time_ns,
        .weight_ns = stack->weight_ns,
        .pid = stack->pid,
        .tid = stack->tid,
        .family = (uint8_t)stack->family,
    };
    gathering->has_native |= stack->family == FAMILY_NATIVE;
    gathering->is_too_large = profile->samples.count == STACK_PROFILE_MAX_SAMPLES;
    return !gathering->is_too_large &&
           call_tree_add(&profile->tree, stack->functions, stack->depth, &sample.node) &&
           ARRAY_PUSH(profile->samples, sample);
}

static bool on_stack(void *context, const struct stack_sample *sample)
{
    struct gathering *gathering = context;
    struct numbered_stack stack;
    return !is_wanted(gathering, sample->time_ns, sample->frames[0].kind == FRAME_PYTHON) ||
           (function_table_take(&gathering->profile->table, sample, &stack) &&
            keep(gathering, &stack));
}

static bool on_cpu_sample(void *context, const struct cpu_sample *sample)
{
    struct gathering *gathering = context;
    struct numbered_stack stack;
    return !is_wanted(gathering, sample->time_ns, false) || gathering->has_native ||
           (function_table_take_addresses(&gathering->profile->table, sample, &stack) &&
            keep(gathering, &stack));
}

/* Addresses stand in for native stacks only where there are none. */
static void settle_addresses(struct stack_profile *profile, bool has_native)
{
    size_t kept = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct profile_sample sample = profile->samples.items[i];
        if (sample.family == FAMILY_ADDRESSES && has_native)
            continue;
        if (sample.family == FAMILY_ADDRESSES)
            sample.family = FAMILY_NATIVE;
        profile->samples.items[kept++] = sample;
    }
    profile->samples.count = kept;
}

static int by_thread(const struct profile_sample *a, const struct profile_sample *b)
{
    if (a->family != b->family)
        return a->family - b->family;
    uint64_t first = task_names_key(a->pid, a->tid), second = task_names_key(b->pid, b->tid);
    return (first > second) - (first < second);
}

static int by_thread_and_time(const void *left, const void *right)
{
    const struct profile_sample *a = left, *b = right;
    int order = by_thread(a, b);
    return order ? order : (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

bool stack_profile_read(struct stack_profile *profile, const char *path,
                        const struct stack_filter *filter, struct losses *losses,
                        struct error *error)
{
    *profile = (struct stack_profile){.range = range_make(filter->from_ns, filter->to_ns)};
    struct gathering gathering = {.profile = profile, .languages = filter->languages};
    const struct consumer consumer = {
        .context = &gathering,
        .chunk = on_chunk,
        .define = on_define,
        .retire = on_retire,
        .cpu_sample = on_cpu_sample,
        .stack = on_stack,
    };
    bool read = recording_file_read(path, &consumer, losses, error);
    if (gathering.is_too_large)
        return error_set(error,
                         "%s has more than %d stack samples: take a part with --from and --to",
                         path, STACK_PROFILE_MAX_SAMPLES);
    if (!read || !range_is_reached(&profile->range, error))
        return false;
    settle_addresses(profile, gathering.has_native);
    if ((filter->session || filter->place != STACKS_ANYWHERE) &&
        !stack_places_filter(profile, path, filter, error))
        return false;
    if (profile->samples.count)
        qsort(profile->samples.items, profile->samples.count, sizeof(struct profile_sample),
              by_thread_and_time);
    return true;
}

void stack_profile_free(struct stack_profile *profile)
{
    function_table_free(&profile->table);
    call_tree_free(&profile->tree);
    task_names_free(&profile->names);
    free(profile->samples.items);
}

bool stack_profile_is_mixed(const struct stack_profile *profile)
{
    const struct profile_sample *samples = profile->samples.items;
    return profile->samples.count &&
           samples[0].family != samples[profile->samples.count - 1].family;
}

size_t stack_profile_thread_end(const struct stack_profile *profile, size_t first)
{
    const struct profile_sample *samples = profile->samples.items;
    size_t end = first;
    while (end < profile->samples.count && !by_thread(&samples[first], &samples[end]))
        end++;
    return end;
}
