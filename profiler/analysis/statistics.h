/* Confidence intervals for the change in a sampled quantity. docs/diff.md gives the reasoning. */
#ifndef PMC_ANALYSIS_STATISTICS_H
#define PMC_ANALYSIS_STATISTICS_H

#include <stdbool.h>

#include "profiler/model/cost.h"

enum side {
    SIDE_OLD,
    SIDE_NEW,
    SIDE_COUNT,
};

/* One function or stack over a side's runs. A run that lacks it needs no call. Starts zeroed. */
struct series {
    struct cost sum;
    double shares, squared_shares; /* sums over the runs, as is the next */
    double squared_weights;
};

void series_add(struct series *series, const struct cost *part, const struct cost *whole);

struct paired_series {
    struct series sides[SIDE_COUNT];
};

/* The runs of one side as wholes. */
struct runs {
    unsigned count;
    struct series whole;
    double longest_period; /* for the noise of a cost, a heavier sample counts as several; or 0 */
};

struct change {
    double before, after;
    double low, high; /* the interval for after - before */
};

static inline bool change_is_significant(const struct change *change)
{
    return change->low > 0 || change->high < 0;
}

/* How many standard errors an interval reaches, if it may miss with a chance of `risk`. */
struct critical_values {
    double sampling; /* by the normal distribution */
    double spread;   /* by Student's t; 0 when single runs show no spread */
};

struct critical_values critical_values_for(double risk, const struct runs runs[SIDE_COUNT]);

/* As a share of all weight, and as weight a run. Both sides need weight. */
struct change change_in_share(const struct series series[SIDE_COUNT],
                              const struct runs runs[SIDE_COUNT], struct critical_values critical);
struct change change_in_cost(const struct series series[SIDE_COUNT],
                             const struct runs runs[SIDE_COUNT], struct critical_values critical);

#endif
