/* A call tree as an SVG flame graph that zooms and searches, and reads well without script. */
#ifndef PMC_OUTPUT_FLAME_GRAPH_H
#define PMC_OUTPUT_FLAME_GRAPH_H

#include "notice/notices.h"
#include "profiler/analysis/call_tree.h"

/* Hue in degrees, the others in percent. */
struct color {
    double hue, saturation, lightness;
};

struct legend_entry {
    const char *label;
    struct color color;
};

struct flame_graph {
    const struct call_tree *tree;
    const double *widths;     /* by node, callees included, as a share of the whole */
    const double *old_shares; /* in a comparison, where a width is the mean of old and new */
    const char *title;
    const char *subtitle;
    const char *footnote;
    const char *whole; /* the tooltip of the box under all others */
    const struct notices *notices;
    const struct legend_entry *legend;
    size_t legend_count;

    /* Returns a node's colour, and appends the plain text that follows its name in the tooltip. */
    struct color (*describe)(const void *context, uint32_t node, struct buffer *details);
    const void *context;
};

/* Returns 0 or -ENOMEM. */
int put_flame_graph(FILE *out, const struct flame_graph *graph);

#endif
