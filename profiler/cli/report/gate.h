/* diff as a gate: whether a comparison passes, and what to say about it. */
#ifndef PMC_CLI_GATE_H
#define PMC_CLI_GATE_H

#include "profiler/analysis/comparison.h"

/* As with diff(1). The largest wins. */
enum {
    EXIT_REGRESSED = 1,
    EXIT_TROUBLE = 2,
};

/* A negative limit is not tested. */
struct gate {
    double slower_percent; /* of the total cost */
    double above_points;   /* of any function's share */
};

/* Says on standard error what rose, and returns the exit status. */
int gate_judge(const struct gate *gate, const struct comparison *comparison);

/* One sentence on --fail-slower, with no names in it; NULL without that limit. */
const char *gate_verdict(const struct gate *gate, const struct comparison *comparison, char *room,
                         size_t size);

#endif
