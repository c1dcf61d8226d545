#include "analysis/hot_functions.h"

#include <stdlib.h>

static bool count_stack(struct hot_functions *hot, const struct numbered_stack *stack)
{
    struct function_ranking *ranking = &hot->families[stack->family];
    while (ranking->functions.count < hot->table.functions.list.count) {
        struct function_time fresh = {.function = (uint32_t)ranking->functions.count};
        if (!ARRAY_PUSH(ranking->functions, fresh))
            return false;
    }
    ranking->samples++;
    ranking->total_ns += (double)stack->weight_ns;
    for (size_t i = 0; i < stack->depth; i++) {
        struct function_time *time = &ranking->functions.items[stack->functions[i]];
        /* A recursive function counts once a sample. */
        if (time->last_sample != ranking->samples)
            time->total_ns += (double)stack->weight_ns;
        time->last_sample = ranking->samples;
        if (i == stack->depth - 1) {
            time->self_ns += (double)stack->weight_ns;
            time->self_samples++;
        }
    }
    return true;
}

bool hot_functions_add(struct hot_functions *hot, const struct range *range,
                       const struct stack_sample *sample)
{
    struct numbered_stack stack;
    return !range_holds(range, sample->time_ns) ||
           (function_table_take(&hot->table, sample, &stack) && count_stack(hot, &stack));
}

bool hot_functions_add_addresses(struct hot_functions *hot, const struct range *range,
                                 const struct cpu_sample *sample)
{
    struct numbered_stack stack;
    return !range_holds(range, sample->time_ns) || hot->families[FAMILY_NATIVE].samples ||
           (function_table_take_addresses(&hot->table, sample, &stack) && count_stack(hot, &stack));
}

static int hottest_first(const void *left, const void *right)
{
    const struct function_time *a = left, *b = right;
    if (a->self_ns != b->self_ns)
        return a->self_ns < b->self_ns ? 1 : -1;
    return (a->function > b->function) - (a->function < b->function);
}

void hot_functions_finish(struct hot_functions *hot)
{
    for (enum stack_family family = 0; family < FAMILY_COUNT; family++) {
        struct function_ranking *ranking = &hot->families[family];
        size_t kept = 0;
        for (size_t i = 0; i < ranking->functions.count; i++) {
            if (ranking->functions.items[i].self_samples)
                ranking->functions.items[kept++] = ranking->functions.items[i];
        }
        ranking->functions.count = kept;
        if (kept)
            qsort(ranking->functions.items, kept, sizeof(struct function_time), hottest_first);
    }
}

const struct function_ranking *hot_functions_ranking(const struct hot_functions *hot, bool python)
{
    const struct function_ranking *ranking = &hot->families[python ? FAMILY_PYTHON : FAMILY_NATIVE];
    if (!python && !ranking->samples)
        ranking = &hot->families[FAMILY_ADDRESSES];
    return ranking->samples ? ranking : NULL;
}

void hot_functions_free(struct hot_functions *hot)
{
    for (enum stack_family family = 0; family < FAMILY_COUNT; family++)
        free(hot->families[family].functions.items);
    function_table_free(&hot->table);
}
