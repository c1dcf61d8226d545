#include "analysis/flame.h"

#include <stdlib.h>
#include <string.h>

struct sorted_node {
    uint32_t node, parent;
    struct flame_frame frame;
};

/* Adds the stacks again, below their language and thread, and gives each sample's new node. */
static bool regroup(struct call_tree *tree, struct stack_profile *profile, bool by_thread,
                    uint32_t *nodes)
{
    uint32_t functions[FLAME_MAX_DEPTH];
    for (size_t i = 0; i < profile->samples.count;) {
        const struct profile_sample *first = &profile->samples.items[i];
        const char *language = first->family == FAMILY_PYTHON ? "[Python]" : "[native]";
        char thread[STACK_TEXT_MAX];
        task_names_describe(&profile->names, first->pid, first->tid, thread, sizeof thread);
        size_t roots = 0;
        if ((stack_profile_is_mixed(profile) &&
             !function_table_label(&profile->table, language, &functions[roots++])) ||
            (by_thread && !function_table_label(&profile->table, thread, &functions[roots++])))
            return false;
        for (size_t end = stack_profile_thread_end(profile, i); i < end; i++) {
            size_t depth =
                call_tree_path(&profile->tree, profile->samples.items[i].node, functions + roots);
            if (!call_tree_add(tree, functions, roots + depth, &nodes[i]))
                return false;
        }
    }
    return true;
}

static void sum_up(struct sorted_node *all, const struct call_tree *tree,
                   const struct stack_profile *profile, const uint32_t *nodes)
{
    for (size_t i = 0; i < profile->samples.count; i++) {
        all[nodes[i]].frame.self_samples++;
        /* A sample that stands for no time still has a place. */
        all[nodes[i]].frame.self_ns += (double)max_i64(profile->samples.items[i].weight_ns, 1);
    }
    for (uint32_t node = (uint32_t)tree->nodes.count - 1; node != CALL_TREE_ROOT; node--) {
        const struct call_node *call = &tree->nodes.items[node];
        struct flame_frame *frame = &all[node].frame;
        all[node].node = node;
        all[node].parent = call->parent;
        frame->function = function_table_get(&profile->table, call->function);
        frame->samples += frame->self_samples;
        frame->total_ns += frame->self_ns;
        all[call->parent].frame.samples += frame->samples;
        all[call->parent].frame.total_ns += frame->total_ns;
    }
}

static int by_parent_and_name(const void *left, const void *right)
{
    const struct sorted_node *a = left, *b = right;
    if (a->parent != b->parent)
        return a->parent < b->parent ? -1 : 1;
    int order = strcmp(a->frame.function.name, b->frame.function.name);
    return order ? order : (a->node > b->node) - (a->node < b->node);
}

/* `all` is sorted, and `first_child` has each node's first child's place in it, or 0. */
static void walk(struct flame *flame, const struct sorted_node *all, size_t count,
                 const uint32_t *first_child)
{
    struct {
        uint32_t parent, next;
        double start_ns;
    } levels[FLAME_MAX_DEPTH + 1] = {{CALL_TREE_ROOT, first_child[CALL_TREE_ROOT], 0}};
    for (uint32_t depth = 1; depth;) {
        uint32_t at = levels[depth - 1].next++;
        if (!at || at == count || all[at].parent != levels[depth - 1].parent) {
            depth--;
            continue;
        }
        struct flame_frame *frame = &flame->frames.items[flame->frames.count++];
        *frame = all[at].frame;
        frame->depth = depth;
        frame->start_ns = levels[depth - 1].start_ns;
        levels[depth - 1].start_ns += frame->total_ns;
        levels[depth].parent = all[at].node;
        levels[depth].next = first_child[all[at].node];
        levels[depth++].start_ns = frame->start_ns;
    }
}

static bool put_in_order(struct flame *flame, const struct call_tree *tree,
                         const struct stack_profile *profile, const uint32_t *nodes)
{
    size_t count = tree->nodes.count;
    if (!count)
        return true;
    struct sorted_node *all = calloc(count, sizeof *all);
    uint32_t *first_child = calloc(count, sizeof *first_child);
    bool has_room = all && first_child && ARRAY_RESERVE(flame->frames, count);
    if (has_room) {
        sum_up(all, tree, profile, nodes);
        flame->samples = all[CALL_TREE_ROOT].frame.samples;
        flame->total_ns = all[CALL_TREE_ROOT].frame.total_ns;
        qsort(all + 1, count - 1, sizeof *all, by_parent_and_name);
        for (uint32_t at = (uint32_t)count - 1; at; at--)
            first_child[all[at].parent] = at;
        walk(flame, all, count, first_child);
    }
    free(all);
    free(first_child);
    return has_room;
}

bool flame_build(struct flame *flame, struct stack_profile *profile, bool by_thread)
{
    *flame = (struct flame){0};
    struct call_tree tree = {0};
    uint32_t *nodes = calloc(profile->samples.count + 1, sizeof *nodes);
    bool built = nodes && regroup(&tree, profile, by_thread, nodes) &&
                 put_in_order(flame, &tree, profile, nodes);
    free(nodes);
    call_tree_free(&tree);
    return built;
}
