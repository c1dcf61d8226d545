/* speedscope's own format: a sampled profile for each thread, in time order. */
#include <stdlib.h>

#include "base/json.h"
#include "export/stack_outputs.h"

/* speedscope lists every frame that it is given, so only those in use are numbered. */
struct frame_numbers {
    uint32_t *by_function; /* from 1; 0 if it has none yet */
    ARRAY(uint32_t) functions;
};

struct thread_samples {
    size_t first, end;
    double total_ns;
};

static struct thread_samples thread_at(const struct stack_profile *profile, size_t first)
{
    struct thread_samples thread = {first, stack_profile_thread_end(profile, first), 0};
    for (size_t i = first; i < thread.end; i++)
        thread.total_ns += (double)profile->samples.items[i].weight_ns;
    return thread;
}

static void put_stack(struct json *json, const struct stack_profile *profile, uint32_t node,
                      struct frame_numbers *numbers)
{
    uint32_t functions[STACK_MAX_FRAMES];
    size_t depth = call_tree_path(&profile->tree, node, functions);
    json_begin_array(json, NULL);
    for (size_t i = 0; i < depth; i++) {
        uint32_t *number = &numbers->by_function[functions[i]];
        if (!*number) {
            numbers->functions.items[numbers->functions.count++] = functions[i];
            *number = (uint32_t)numbers->functions.count;
        }
        json_integer(json, NULL, *number - 1);
    }
    json_end_array(json);
}

static void put_profile(struct json *json, const struct stack_profile *profile,
                        const struct thread_samples *thread, struct frame_numbers *numbers)
{
    const struct profile_sample *samples = profile->samples.items, *first = &samples[thread->first];
    char task[STACK_TEXT_MAX], name[sizeof task + sizeof ", Python"];
    task_names_describe(&profile->names, first->pid, first->tid, task, sizeof task);
    snprintf(name, sizeof name, "%s, %s", task,
             first->family == FAMILY_PYTHON ? "Python" : "native");
    json_begin_object(json, NULL);
    json_text(json, "type", "sampled");
    json_text(json, "name", name);
    json_text(json, "unit", "nanoseconds");
    json_integer(json, "startValue", 0);
    json_integer(json, "endValue", (int64_t)thread->total_ns);
    json_begin_array(json, "samples");
    for (size_t i = thread->first; i < thread->end; i++)
        put_stack(json, profile, samples[i].node, numbers);
    json_end_array(json);
    json_begin_array(json, "weights");
    for (size_t i = thread->first; i < thread->end; i++)
        json_integer(json, NULL, samples[i].weight_ns);
    json_end_array(json);
    json_end_object(json);
}

static void put_profiles(struct json *json, const struct stack_profile *profile,
                         struct frame_numbers *numbers)
{
    int64_t index = 0, busiest = 0;
    double busiest_ns = 0;
    json_begin_array(json, "profiles");
    for (size_t first = 0; first < profile->samples.count; index++) {
        struct thread_samples thread = thread_at(profile, first);
        put_profile(json, profile, &thread, numbers);
        if (thread.total_ns > busiest_ns) {
            busiest_ns = thread.total_ns;
            busiest = index;
        }
        first = thread.end;
    }
    json_end_array(json);
    json_integer(json, "activeProfileIndex", busiest);
}

static void put_frames(struct json *json, const struct stack_profile *profile,
                       const struct frame_numbers *numbers)
{
    json_begin_object(json, "shared");
    json_begin_array(json, "frames");
    for (size_t i = 0; i < numbers->functions.count; i++) {
        struct stack_function function =
            function_table_get(&profile->table, numbers->functions.items[i]);
        json_begin_object(json, NULL);
        json_text(json, "name", function.name);
        if (*function.file || *function.module)
            json_text(json, "file", *function.file ? function.file : function.module);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

bool speedscope_write(FILE *stream, const struct stack_profile *profile, const char *title)
{
    size_t room = profile->table.functions.list.count + 1;
    struct frame_numbers numbers = {.by_function = calloc(room, sizeof(uint32_t))};
    struct json *json = json_create(stream, false);
    bool has_room = json && numbers.by_function && ARRAY_RESERVE(numbers.functions, room);
    if (has_room) {
        json_begin_object(json, NULL);
        json_text(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
        json_text(json, "exporter", "inferspy@" INFERSPY_VERSION);
        json_text(json, "name", title);
        put_profiles(json, profile, &numbers);
        put_frames(json, profile, &numbers);
        json_end_object(json);
        json_end_line(json);
    }
    json_destroy(json);
    free(numbers.by_function);
    free(numbers.functions.items);
    return has_room;
}
