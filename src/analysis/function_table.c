#include "analysis/function_table.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

/* What Windows samples at, unless a trace says otherwise. */
#define USUAL_INTERVAL_NS NS_PER_MS
#define FIRST_KERNEL_ADDRESS UINT64_C(0xFFFF800000000000)

_Static_assert(CPU_SAMPLE_MAX_FRAMES <= STACK_MAX_FRAMES, "a numbered stack holds either sort");

/* A function is kept as its kind, then its name, module and file with a NUL after each. */
struct function_key {
    char bytes[1 + 3 * (STACK_TEXT_MAX + 1)];
    size_t size;
};

static void add_text(struct function_key *key, const char *text)
{
    size_t length = text ? strlen(text) : 0;
    if (length > STACK_TEXT_MAX)
        length = text_copy(key->bytes + key->size, STACK_TEXT_MAX + 1, text);
    else if (length)
        memcpy(key->bytes + key->size, text, length);
    key->bytes[key->size + length] = '\0';
    key->size += length + 1;
}

static void make_key(struct function_key *key, const struct stack_frame *frame)
{
    key->bytes[0] = (char)(frame->kind <= FRAME_KERNEL ? frame->kind : FRAME_NATIVE);
    key->size = 1;
    add_text(key, frame->function && *frame->function ? frame->function : "[unknown]");
    add_text(key, frame->module);
    /* A native function's lines may come from many files, through what was inlined into it. */
    add_text(key, frame->kind == FRAME_PYTHON ? frame->file : NULL);
}

static bool number_frame(struct function_table *table, const struct stack_frame *frame,
                         uint32_t *number)
{
    struct intern_table *keys = &table->functions;
    struct function_key key;
    make_key(&key, frame);
    if ((keys->list.count >= STACK_FUNCTIONS_MAX || keys->bytes >= STACK_FUNCTION_BYTES_MAX) &&
        intern_find(keys, key.bytes, key.size) == INTERN_NONE)
        make_key(&key, &(struct stack_frame){.function = "[other functions]"});
    *number = intern_add(keys, key.bytes, key.size);
    return *number != INTERN_NONE;
}

bool function_table_label(struct function_table *table, const char *name, uint32_t *number)
{
    struct function_key key;
    make_key(&key, &(struct stack_frame){.function = name});
    *number = intern_add(&table->functions, key.bytes, key.size);
    return *number != INTERN_NONE;
}

bool function_table_take(struct function_table *table, const struct stack_sample *sample,
                         struct numbered_stack *stack)
{
    stack->time_ns = sample->time_ns;
    stack->weight_ns = min_i64(max_i64(sample->weight_ns, 0), STACK_MAX_WEIGHT_NS);
    stack->pid = sample->pid;
    stack->tid = sample->tid;
    stack->family = sample->frames[0].kind == FRAME_PYTHON ? FAMILY_PYTHON : FAMILY_NATIVE;
    stack->depth = sample->frame_count;
    for (size_t i = 0; i < stack->depth; i++) {
        if (!number_frame(table, &sample->frames[i], &stack->functions[stack->depth - 1 - i]))
            return false;
    }
    return true;
}

bool function_table_take_addresses(struct function_table *table, const struct cpu_sample *sample,
                                   struct numbered_stack *stack)
{
    stack->time_ns = sample->time_ns;
    stack->weight_ns = sample->interval_ns > 0 ? min_i64(sample->interval_ns, STACK_MAX_WEIGHT_NS)
                                               : USUAL_INTERVAL_NS;
    stack->pid = sample->pid;
    stack->tid = sample->tid;
    stack->family = FAMILY_ADDRESSES;
    stack->depth = sample->frame_count;
    for (size_t i = 0; i < stack->depth; i++) {
        uint64_t address = sample->frames[i];
        const struct image_definition *image =
            image_index_find(&table->images, sample->pid, address, sample->time_ns);
        char name[RECORD_TEXT_MAX + sizeof "+0x0123456789abcdef"];
        struct stack_frame frame = {
            .function = name,
            .module = image ? text_file_name(image->path) : "",
            .kind = address >= FIRST_KERNEL_ADDRESS ? FRAME_KERNEL : FRAME_NATIVE,
        };
        snprintf(name, sizeof name, "%s%s0x%" PRIx64, frame.module, image ? "+" : "",
                 address - (image ? (uint64_t)image->base : 0));
        if (!number_frame(table, &frame, &stack->functions[stack->depth - 1 - i]))
            return false;
    }
    return true;
}

struct stack_function function_table_get(const struct function_table *table, uint32_t number)
{
    const char *key = intern_value(&table->functions, number);
    struct stack_function function = {.kind = (enum frame_kind)key[0], .name = key + 1};
    function.module = function.name + strlen(function.name) + 1;
    function.file = function.module + strlen(function.module) + 1;
    return function;
}

void function_table_free(struct function_table *table)
{
    intern_free(&table->functions);
    image_index_free(&table->images);
}
