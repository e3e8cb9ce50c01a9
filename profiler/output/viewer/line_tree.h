/*
 * The source lines of a view's stacks, as a tree beside the view's own, which has only functions.
 * Frames without a line are not in it.
 */
#ifndef PMC_OUTPUT_VIEWER_LINE_TREE_H
#define PMC_OUTPUT_VIEWER_LINE_TREE_H

#include "profiler/analysis/view.h"

struct tree_line {
    uint32_t frame; /* its function, in the view's tree */
    uint32_t file;  /* a position in `files` */
    uint32_t number;
};

/* Node 0 is the root, and has no line. A parent has a smaller id than its children. */
struct line_node {
    uint32_t parent, line;
};

struct line_tree {
    VEC(string_id) files;
    VEC(struct tree_line) lines;
    VEC(struct line_node) nodes;
    uint32_t *node_by_stack; /* for the catalog's stacks that the view shows */
};

/* Fills a zeroed tree, which must be freed even on failure. Returns 0 or -ENOMEM. */
int line_tree_fill(struct line_tree *tree, const struct view *view);
void line_tree_free(struct line_tree *tree);

#endif
