/* Adding costs up over a call tree. It may have millions of nodes, so none keeps a whole sum. */
#ifndef PMC_ANALYSIS_NODE_COSTS_H
#define PMC_ANALYSIS_NODE_COSTS_H

#include "profiler/analysis/call_tree.h"

/* A list of own costs in a linked tree, all of it borrowed. A node may have several, or none. */
struct node_costs {
    const struct call_tree *tree;
    size_t count;
    /* Returns the node of that entry. */
    uint32_t (*entry)(const struct node_costs *self, size_t index, struct cost *cost);
    const void *entries, *context;
};

struct tree_cost {
    struct cost self;
    struct cost total; /* with its callees */
};

typedef void node_visitor(void *context, uint32_t node, const struct tree_cost *cost);

/* Visits each node that has samples in or beneath it, callees first. Returns 0 or -ENOMEM. */
int node_costs_walk(const struct node_costs *costs, node_visitor *visit, void *context);

/* These return an array for the caller to free; NULL when memory runs out. */

/* By node, its weight with its callees'. */
uint64_t *node_costs_total_weights(const struct node_costs *costs);

/*
 * By frame. Recursion counts once. A wait is the own cost of its marker and of the function that
 * waited alike, and a root's own cost is all beneath it.
 */
struct tree_cost *node_costs_by_frame(const struct node_costs *costs);

#endif
