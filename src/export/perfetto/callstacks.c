#include "export/perfetto/callstacks.h"

#include <stdlib.h>

/* The sequence that last interned each. A frame's id is its function's number plus 1, and a
 * callstack's is its node. */
struct interned_in {
    uint32_t *functions, *nodes;
};

static uint64_t intern_mapping(struct packets *packets, const struct stack_function *function)
{
    const char *path = *function->file ? function->file : function->module;
    bool is_new;
    uint64_t id = packets_intern(packets, INTERNED_MAPPING_PATH, *path ? path : "unknown", &is_new);
    if (is_new) {
        size_t mapping = protobuf_begin(&packets->interned, INTERNED_MAPPING);
        protobuf_unsigned(&packets->interned, ENTRY_ID, id);
        protobuf_unsigned(&packets->interned, MAPPING_PATH_ID, id);
        protobuf_end(&packets->interned, mapping);
    }
    return id;
}

static void intern_frame(struct packets *packets, const struct stack_profile *profile,
                         uint32_t number)
{
    struct stack_function function = function_table_get(&profile->table, number);
    uint64_t name = packets_intern(packets, INTERNED_FUNCTION_NAME, function.name, NULL);
    uint64_t mapping = intern_mapping(packets, &function);
    size_t frame = protobuf_begin(&packets->interned, INTERNED_FRAME);
    protobuf_unsigned(&packets->interned, ENTRY_ID, number + 1);
    protobuf_unsigned(&packets->interned, FRAME_FUNCTION_ID, name);
    protobuf_unsigned(&packets->interned, FRAME_MAPPING_ID, mapping);
    protobuf_end(&packets->interned, frame);
}

static void intern_callstack(struct packets *packets, const struct stack_profile *profile,
                             uint32_t node, const struct interned_in *interned)
{
    if (interned->nodes[node] == packets->sequence)
        return;
    interned->nodes[node] = packets->sequence;
    uint32_t functions[STACK_MAX_FRAMES];
    size_t depth = call_tree_path(&profile->tree, node, functions);
    for (size_t i = 0; i < depth; i++) {
        if (interned->functions[functions[i]] != packets->sequence)
            intern_frame(packets, profile, functions[i]);
        interned->functions[functions[i]] = packets->sequence;
    }
    size_t callstack = protobuf_begin(&packets->interned, INTERNED_CALLSTACK);
    protobuf_unsigned(&packets->interned, ENTRY_ID, node);
    for (size_t i = 0; i < depth; i++)
        protobuf_unsigned(&packets->interned, CALLSTACK_FRAME_ID, functions[i] + 1);
    protobuf_end(&packets->interned, callstack);
}

static void write_sample(struct packets *packets, const struct stack_profile *profile,
                         const struct profile_sample *sample)
{
    uint32_t innermost = profile->tree.nodes.items[sample->node].function;
    bool in_kernel = function_table_get(&profile->table, innermost).kind == FRAME_KERNEL;
    struct buffer *body = &packets->body;
    size_t message = protobuf_begin(body, PACKET_PERF_SAMPLE);
    protobuf_unsigned(body, PERF_PID, (uint32_t)sample->pid);
    protobuf_unsigned(body, PERF_TID, (uint32_t)sample->tid);
    protobuf_unsigned(body, PERF_CALLSTACK_ID, sample->node);
    protobuf_unsigned(body, PERF_MODE, in_kernel ? MODE_KERNEL : MODE_USER);
    protobuf_end(body, message);
    packets_send(packets, sample->time_ns);
}

void callstacks_write(struct packets *packets, const struct stack_profile *profile)
{
    const struct interned_in interned = {
        calloc(profile->table.functions.list.count + 1, sizeof(uint32_t)),
        calloc(profile->tree.nodes.count + 1, sizeof(uint32_t)),
    };
    bool has_room = interned.functions && interned.nodes;
    packets->out_of_memory |= !has_room;
    for (size_t i = 0; has_room && i < profile->samples.count && packets_are_fine(packets); i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        if (!i || sample->family != sample[-1].family)
            packets_start_sequence(packets);
        packets_task_track(packets, sample->pid, sample->tid);
        intern_callstack(packets, profile, sample->node, &interned);
        write_sample(packets, profile, sample);
    }
    free(interned.functions);
    free(interned.nodes);
}
