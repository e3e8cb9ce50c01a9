/*
 * The limit on formats that write every stack in full. A recording shares callers between stacks,
 * so a few kilobytes of it can stand for terabytes of those.
 */
#ifndef PMC_ANALYSIS_FULL_STACKS_H
#define PMC_ANALYSIS_FULL_STACKS_H

#include "profiler/analysis/view.h"

struct stack_spelling {
    bool for_each_sample; /* else once for all that are alike */
    bool by_address;      /* from the catalog's stacks, else from the view's */
    bool with_names;      /* else a frame is a number */
};

/* These fail with -E2BIG when the stacks are past the limit. `format` is for the message. */
int full_stacks_check_view(const struct view *view, struct stack_spelling spelling,
                           const char *format, struct error *error);

/* For the names of the nodes that are marked in `is_written`. */
int full_stacks_check_nodes(const struct call_tree *tree, const bool *is_written,
                            const char *format, struct error *error);

#endif
