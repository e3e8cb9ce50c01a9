/* Which nodes a flame graph draws, and where. */
#ifndef PMC_OUTPUT_FLAME_LAYOUT_H
#define PMC_OUTPUT_FLAME_LAYOUT_H

#include "profiler/analysis/call_tree.h"

struct flame_box {
    uint32_t node;
    uint32_t row;        /* the whole is row 0 */
    double start, width; /* as shares of the whole */
};

struct flame_layout {
    VEC(struct flame_box) boxes; /* in the order of their nodes */
    double smallest_share;       /* of a box */
    size_t too_narrow, too_high; /* the nodes with weight that have none */
};

/* With callees, as a share of the whole. */
typedef double node_width(const void *context, uint32_t node);

/* Fills a zeroed layout, whose boxes the caller frees. Returns 0 or -ENOMEM. */
int flame_lay_out(struct flame_layout *layout, const struct call_tree *tree, node_width *width,
                  const void *context);

/* The node's box, or NULL. */
const struct flame_box *flame_box_of(const struct flame_layout *layout, uint32_t node);

#endif
