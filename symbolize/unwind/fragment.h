/*
 * Joining to later stacks. Recursion that dives at once and works on its way back leaves no earlier
 * stack to join. A fragment gathers one thread's overlapping, truncated stacks in a tree, whose
 * root moves outward with each stack that reaches further, until one of them is whole.
 */
#ifndef PMC_UNWIND_FRAGMENT_H
#define PMC_UNWIND_FRAGMENT_H

#include "symbolize/unwind/stack.h"

struct fragment_node {
    struct frame frame;
    uint32_t parent; /* NO_ID at the root */
};

struct fragment_call {
    struct activation activation;
    uint32_t node;
};

/* A zeroed one is empty. */
struct fragment {
    VEC(struct fragment_node) nodes;
    VEC(struct fragment_call) calls; /* the latest stack's callers, from the root inward */
};

/* Whether a stack is whole, or lacks only its outer frames and has enough to be matched. */
bool fragment_can_use(const struct unwind_result *walk);

/* Takes in the callers of a usable stack. Returns 1, 0 if it does not overlap, or -ENOMEM. */
int fragment_absorb(struct fragment *fragment, const struct unwind_result *walk);

/* Hangs frames, innermost first, below the latest callers. Returns the innermost, or NO_ID. */
uint32_t fragment_add_leaf(struct fragment *fragment, const struct frame *frames, size_t count);

void fragment_free(struct fragment *fragment);

#endif
