/* A call tree as an SVG flame graph that zooms and searches, and reads well without script. */
#ifndef PMC_OUTPUT_FLAME_GRAPH_H
#define PMC_OUTPUT_FLAME_GRAPH_H

#include "notice/notices.h"
#include "profiler/output/flame_layout.h"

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
    const struct flame_layout *layout;
    const double
        *old_shares; /* by box, in a comparison, where a width is the mean of old and new */
    const char *title;
    const char *subtitle;
    const char *footnote;
    const char *whole; /* the tooltip of the box under all others */
    const struct notices *notices;
    const struct legend_entry *legend;
    size_t legend_count;

    /* Returns a box's colour, and appends the plain text that follows its name in the tooltip. */
    struct color (*describe)(const void *context, size_t box, struct buffer *details);
    const void *context;
};

/* Returns 0 or -ENOMEM. */
int put_flame_graph(FILE *out, const struct flame_graph *graph);

#endif
