#include "analysis/call_tree.h"

#include <stdlib.h>

bool call_tree_add(struct call_tree *tree, const uint32_t *functions, size_t depth, uint32_t *node)
{
    if (!tree->nodes.count && !ARRAY_PUSH(tree->nodes, (struct call_node){0}))
        return false;
    for (size_t i = 0; i < depth; i++) {
        uint64_t edge = (uint64_t)*node << 32 | functions[i];
        uintptr_t child = (uintptr_t)map_get(&tree->by_edge, edge);
        if (!child) {
            child = tree->nodes.count;
            /* An outermost frame is always taken, so that no stack is empty. */
            if (child >= CALL_TREE_MAX_NODES && *node != CALL_TREE_ROOT)
                break;
            if (!ARRAY_PUSH(tree->nodes, (struct call_node){*node, functions[i]}) ||
                !map_put(&tree->by_edge, edge, (void *)child))
                return false;
        }
        *node = (uint32_t)child;
    }
    return true;
}

size_t call_tree_path(const struct call_tree *tree, uint32_t node, uint32_t *functions)
{
    const struct call_node *nodes = tree->nodes.items;
    size_t depth = 0;
    for (uint32_t at = node; at != CALL_TREE_ROOT; at = nodes[at].parent)
        depth++;
    for (size_t i = depth; i; node = nodes[node].parent)
        functions[--i] = nodes[node].function;
    return depth;
}

void call_tree_free(struct call_tree *tree)
{
    free(tree->nodes.items);
    map_free(&tree->by_edge);
}
