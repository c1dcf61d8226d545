#include "formats/json_reader.h"

#include <errno.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

/* A parser holds itself, its lexer, its stack, two buffers in two parts each, and a message. */
#define PARSER_MAX_BLOCKS 16

/* yajl uses what it allocates unchecked, so a failure jumps out of it, and these are freed. */
struct parser_memory {
    void *blocks[PARSER_MAX_BLOCKS];
    jmp_buf escape;
};

static void **slot_holding(struct parser_memory *memory, const void *block)
{
    for (size_t i = 0; i < PARSER_MAX_BLOCKS; i++)
        if (memory->blocks[i] == block)
            return &memory->blocks[i];
    longjmp(memory->escape, 1);
}

static void *resize_block(void *context, void *block, size_t size)
{
    struct parser_memory *memory = context;
    void **slot = slot_holding(memory, block), *resized = realloc(block, size ? size : 1);
    if (!resized)
        longjmp(memory->escape, 1);
    return *slot = resized;
}

static void *allocate_block(void *context, size_t size)
{
    return resize_block(context, NULL, size);
}

static void free_block(void *context, void *block)
{
    *slot_holding(context, block) = NULL;
    free(block);
}

static enum json_reading run_parser(struct parser_memory *memory, const void *bytes, size_t size,
                                    const yajl_callbacks *callbacks, void *context,
                                    struct error *error)
{
    if (setjmp(memory->escape)) {
        error_no_memory(error);
        return JSON_NO_MEMORY;
    }
    yajl_alloc_funcs functions = {allocate_block, resize_block, free_block, memory};
    yajl_handle parser = yajl_alloc(callbacks, &functions, context);
    if (yajl_parse(parser, bytes, size) == yajl_status_ok &&
        yajl_complete_parse(parser) == yajl_status_ok)
        return JSON_READ;
    const char *cause = (const char *)yajl_get_error(parser, false, bytes, size);
    error_set(error, "%.*s", (int)strcspn(cause, "\n"), cause);
    return JSON_INVALID;
}

enum json_reading json_read_events(const void *bytes, size_t size, const yajl_callbacks *callbacks,
                                   void *context, struct error *error)
{
    struct parser_memory memory = {0};
    enum json_reading reading = run_parser(&memory, bytes, size, callbacks, context, error);
    for (size_t i = 0; i < PARSER_MAX_BLOCKS; i++)
        free(memory.blocks[i]);
    return reading;
}

/* Each value joins the tree as it is made, so freeing the root frees all. */
struct tree_builder {
    yajl_val root;
    struct open_value {
        yajl_val value;
        size_t value_capacity, key_capacity;
    } open[JSON_READ_MAX_DEPTH];
    size_t depth, max_depth;
    char *key; /* of the next value */
    enum json_reading failure;
};

static int run_out_of_memory(struct tree_builder *builder)
{
    builder->failure = JSON_NO_MEMORY;
    return false;
}

static char *copy_bytes(const void *bytes, size_t size)
{
    char *copy = calloc(size + 1, 1);
    return copy ? memcpy(copy, bytes, size) : NULL;
}

static bool adopt(struct tree_builder *builder, yajl_val value)
{
    if (!builder->depth) {
        builder->root = value;
        return true;
    }
    struct open_value *open = &builder->open[builder->depth - 1];
    yajl_val parent = open->value;
    bool is_array = parent->type == yajl_t_array;
    yajl_val **values = is_array ? &parent->u.array.values : &parent->u.object.values;
    size_t *count = is_array ? &parent->u.array.len : &parent->u.object.len;
    if (*count == open->value_capacity &&
        !array_grow(values, &open->value_capacity, *count + 1, sizeof(yajl_val)))
        return false;
    if (!is_array) {
        if (*count == open->key_capacity &&
            !array_grow(&parent->u.object.keys, &open->key_capacity, *count + 1, sizeof(char *)))
            return false;
        parent->u.object.keys[*count] = builder->key;
        builder->key = NULL;
    }
    (*values)[(*count)++] = value;
    return true;
}

static yajl_val add_value(struct tree_builder *builder, yajl_type type)
{
    yajl_val value = calloc(1, sizeof *value);
    if (!value || !adopt(builder, value)) {
        free(value);
        run_out_of_memory(builder);
        return NULL;
    }
    value->type = type;
    return value;
}

static int add_null(void *builder)
{
    return add_value(builder, yajl_t_null) != NULL;
}

static int add_boolean(void *builder, int is_true)
{
    return add_value(builder, is_true ? yajl_t_true : yajl_t_false) != NULL;
}

static int add_number(void *builder, const char *digits, size_t size)
{
    yajl_val value = add_value(builder, yajl_t_number);
    if (!value || !(value->u.number.r = copy_bytes(digits, size)))
        return run_out_of_memory(builder);
    char *end;
    errno = 0;
    value->u.number.i = strtoll(value->u.number.r, &end, 10);
    value->u.number.flags = !errno && !*end ? YAJL_NUMBER_INT_VALID : 0;
    errno = 0;
    value->u.number.d = strtod(value->u.number.r, &end);
    value->u.number.flags |= !errno && !*end ? YAJL_NUMBER_DOUBLE_VALID : 0;
    return true;
}

static int add_string(void *builder, const unsigned char *text, size_t size)
{
    yajl_val value = add_value(builder, yajl_t_string);
    return (value && (value->u.string = copy_bytes(text, size))) || run_out_of_memory(builder);
}

static int add_key(void *context, const unsigned char *text, size_t size)
{
    struct tree_builder *builder = context;
    return (builder->key = copy_bytes(text, size)) || run_out_of_memory(builder);
}

static int begin_value(struct tree_builder *builder, yajl_type type)
{
    if (builder->depth == builder->max_depth) {
        builder->failure = JSON_TOO_DEEP;
        return false;
    }
    yajl_val value = add_value(builder, type);
    if (value)
        builder->open[builder->depth++] = (struct open_value){.value = value};
    return value != NULL;
}

static int begin_object(void *builder)
{
    return begin_value(builder, yajl_t_object);
}

static int begin_array(void *builder)
{
    return begin_value(builder, yajl_t_array);
}

static int end_value(void *context)
{
    struct tree_builder *builder = context;
    builder->depth--;
    return true;
}

enum json_reading json_read_tree(const void *bytes, size_t size, size_t max_depth, yajl_val *tree,
                                 struct error *error)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = add_null,
        .yajl_boolean = add_boolean,
        .yajl_number = add_number,
        .yajl_string = add_string,
        .yajl_start_map = begin_object,
        .yajl_map_key = add_key,
        .yajl_end_map = end_value,
        .yajl_start_array = begin_array,
        .yajl_end_array = end_value,
    };
    struct tree_builder builder = {.max_depth = max_depth, .failure = JSON_READ};
    enum json_reading reading = json_read_events(bytes, size, &callbacks, &builder, error);
    if (builder.failure == JSON_NO_MEMORY)
        error_no_memory(error);
    else if (builder.failure == JSON_TOO_DEEP)
        error_set(error, "nested more than %zu deep", max_depth);
    free(builder.key);
    *tree = reading == JSON_READ ? builder.root : NULL;
    if (!*tree)
        yajl_tree_free(builder.root);
    return builder.failure == JSON_READ ? reading : builder.failure;
}
