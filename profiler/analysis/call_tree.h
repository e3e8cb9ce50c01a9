/*
 * Stacks as the user sees them: a forest of named frames. Its text is plain (see text_next), so
 * an output has only its own syntax to escape. A zeroed tree is empty.
 */
#ifndef PMC_ANALYSIS_CALL_TREE_H
#define PMC_ANALYSIS_CALL_TREE_H

#include "internal/buffer.h"
#include "internal/hash.h"
#include "internal/terms.h"
#include "profiler/model/cost.h"
#include "profiler/model/sink.h"

#define MARKER_TRUNCATED "[truncated]"
#define MARKER_BLOCKED "[blocked]"
#define MARKER_PREEMPTED "[preempted]"

static inline bool sample_is_truncated(const struct sample *sample)
{
    return sample->end != STACK_WHOLE && sample->end != STACK_NOT_RECORDED;
}

enum frame_role {
    ROLE_CODE,      /* a function, line or module */
    ROLE_ROOT,      /* a thread, process or CPU: the first frame of every stack */
    ROLE_TRUNCATED, /* stands for callers that are missing; follows the root */
    ROLE_BLOCKED,   /* with the next, the last frame of an off-cpu stack */
    ROLE_PREEMPTED,
};

/* Frames are equal when name, module, file, group and role are. */
struct tree_frame {
    const char *name;
    const char *module; /* "" unless it is code */
    const char *file;   /* "" unless it is a line */
    uint32_t line;
    uint32_t group; /* where each root has frames of its own, that root's frame plus 1; else 0 */
    enum frame_role role;
    enum module_kind kind;
    bool always_inlined;
    bool is_unnamed;
    bool stands_for_hidden;
};

/* A parent always has a smaller id than its children. */
struct tree_node {
    uint32_t parent; /* NO_ID for a root */
    uint32_t frame : 31;
    /* Set by call_tree_link. */
    uint32_t is_recursive : 1;          /* its frame is among its callers too */
    uint32_t first_child, next_sibling; /* in the order of their names */
};

struct call_tree {
    VEC(struct tree_frame) frames;
    VEC(struct tree_node) nodes;
    uint32_t first_root; /* set by call_tree_link */

    struct hash_index frame_index, node_index;
    struct buffer scratch;
};

/* These return the id of an equal entry when there is one, and NO_ID when memory runs out. */
uint32_t call_tree_frame(struct call_tree *tree, const struct tree_frame *frame); /* copies text */
uint32_t call_tree_node(struct call_tree *tree, uint32_t parent, uint32_t frame);

/* Call it once, after the last node is added. Returns 0 or -ENOMEM. */
int call_tree_link(struct call_tree *tree);

/* Text that it points the frame to must last until its next call. */
typedef void frame_renamer(struct tree_frame *frame, void *context);

/*
 * Adds another tree's stacks, each frame as `rename` leaves it.
 * Returns the ids here of the other's nodes, for the caller to free; NULL when memory runs out.
 */
uint32_t *call_tree_merge(struct call_tree *tree, const struct call_tree *other,
                          frame_renamer *rename, void *context);

void call_tree_free(struct call_tree *tree);

static inline const struct tree_frame *call_tree_frame_of(const struct call_tree *tree,
                                                          uint32_t node)
{
    return &tree->frames.items[tree->nodes.items[node].frame];
}

/* Turns each node's own weight into its weight with callees. */
void call_tree_add_callees(const struct call_tree *tree, uint64_t *by_node);

/*
 * By node, the innermost of it and its callers whose frame passes the test, or NO_ID. For the
 * caller to free; NULL when memory runs out.
 */
uint32_t *call_tree_innermost(const struct call_tree *tree,
                              bool (*passes)(const struct tree_frame *frame));

/*
 * The node of the function that waited, for a [blocked] or [preempted] node. That is the innermost,
 * but for preemption the one in user code: the kernel's frames above it only tell how it was
 * stopped.
 */
uint32_t call_tree_waiter(const struct call_tree *tree, uint32_t marker);

#endif
