/* Folded stacks as flamegraph.pl reads them: with one weight, or with two for a diff. */
#ifndef PMC_OUTPUT_FOLDED_H
#define PMC_OUTPUT_FOLDED_H

#include <stdio.h>

#include "profiler/analysis/call_tree.h"

/* Writes own weights by node; `second` may be NULL. Returns 0 or -ENOMEM. */
int put_folded_stacks(FILE *out, const struct call_tree *tree, const struct tree_cost *first,
                      const struct tree_cost *second);

#endif
