/* Folded stacks as flamegraph.pl reads them: with one weight, or with two for a diff. */
#ifndef PMC_OUTPUT_FOLDED_H
#define PMC_OUTPUT_FOLDED_H

#include <stdio.h>

#include "profiler/analysis/call_tree.h"

/* Borrowed arrays by node. */
struct folded_weights {
    const bool *has_line;
    const uint64_t *first;
    const uint64_t *second; /* may be NULL */
};

/* Returns 0 or -ENOMEM. */
int put_folded_stacks(FILE *out, const struct call_tree *tree,
                      const struct folded_weights *weights);

#endif
