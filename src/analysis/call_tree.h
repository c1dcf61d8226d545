/* Stacks with their common starts shared. One that is all zeros is empty. */
#pragma once

#include "base/array.h"
#include "base/map.h"

#define CALL_TREE_MAX_NODES (1 << 20)
/* The parent of the outermost frames. Other nodes are numbered from 1, each after its parent. */
#define CALL_TREE_ROOT 0

struct call_node {
    uint32_t parent, function;
};

struct call_tree {
    ARRAY(struct call_node) nodes;
    struct map by_edge;
};

/* Adds functions, outermost first, below `*node`, and moves that to the last. Once the tree
 * is full, a stack ends where it leaves the tree. False when out of memory. */
bool call_tree_add(struct call_tree *tree, const uint32_t *functions, size_t depth, uint32_t *node);
/* Gives the functions that lead to `node`, outermost first, and returns how many. `functions` must
 * have room for the deepest stack that was added. */
size_t call_tree_path(const struct call_tree *tree, uint32_t node, uint32_t *functions);
void call_tree_free(struct call_tree *tree);
