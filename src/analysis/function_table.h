/* Turns both sorts of sampled stack into the numbers of functions. All zeros is an empty one. */
#pragma once

#include "analysis/image_index.h"
#include "base/intern.h"

/* Past either limit, new functions are all one, named "[other functions]". */
#define STACK_FUNCTIONS_MAX (1 << 18)
#define STACK_FUNCTION_BYTES_MAX ((size_t)32 << 20)

/* These cover the same time over again, so their samples are never summed. */
enum stack_family {
    FAMILY_NATIVE,
    FAMILY_PYTHON,
    FAMILY_ADDRESSES, /* ETW's CPU samples, which are used if there are no native ones */
    FAMILY_COUNT,
};

/* Text that is not known is "". */
struct stack_function {
    const char *name, *module, *file;
    enum frame_kind kind;
};

struct numbered_stack {
    int64_t time_ns, weight_ns;
    int32_t pid, tid;
    enum stack_family family;
    size_t depth;
    uint32_t functions[STACK_MAX_FRAMES]; /* outermost first */
};

struct function_table {
    struct intern_table functions;
    struct image_index images;
};

/* These three are false when out of memory. */
bool function_table_take(struct function_table *table, const struct stack_sample *sample,
                         struct numbered_stack *stack);
/* Each address becomes a function, named by its image and its offset there. */
bool function_table_take_addresses(struct function_table *table, const struct cpu_sample *sample,
                                   struct numbered_stack *stack);
/* Numbers a function that stands for something else, such as a thread. */
bool function_table_label(struct function_table *table, const char *name, uint32_t *number);

/* Its text lasts as long as the table. */
struct stack_function function_table_get(const struct function_table *table, uint32_t number);
void function_table_free(struct function_table *table);
