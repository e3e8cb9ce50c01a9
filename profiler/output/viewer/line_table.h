/*
 * The source lines of a view's stacks, as a tree beside the view's own, which has only functions.
 * Frames without a line are not in it.
 */
#ifndef PMC_OUTPUT_VIEWER_LINE_TABLE_H
#define PMC_OUTPUT_VIEWER_LINE_TABLE_H

#include "profiler/analysis/view.h"

struct table_line {
    uint32_t frame; /* its function, in the view's tree */
    uint32_t file;  /* a position in `files` */
    uint32_t number;
};

/* Node 0 is the root, and has no line. A parent has a smaller id than its children. */
struct line_node {
    uint32_t parent, line;
};

struct line_table {
    VEC(string_id) files;
    VEC(struct table_line) lines;
    VEC(struct line_node) nodes;
    uint32_t *node_by_stack; /* for the catalog's stacks that the view shows */
};

/* Fills a zeroed table, which must be freed even on failure. Returns 0 or -ENOMEM. */
int line_table_fill(struct line_table *table, const struct view *view);
void line_table_free(struct line_table *table);

#endif
