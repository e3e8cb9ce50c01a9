/*
 * Old runs against new ones, for one event. Functions are matched by name alone, since another
 * build may well have other module names. A zeroed comparison is empty.
 */
#ifndef PMC_ANALYSIS_COMPARISON_H
#define PMC_ANALYSIS_COMPARISON_H

#include "profiler/analysis/run_stacks.h"
#include "profiler/analysis/view.h"

/* The chance that equal runs show any significant change within one of the families below. */
#define COMPARISON_RISK 0.05

enum family {
    FAMILY_FUNCTIONS, /* by frame, their own cost */
    FAMILY_CALLERS,   /* by frame, with callees; only functions that both sides have */
    FAMILY_STACKS,    /* by node, their own cost */
};

/* A warning, and the runs that have it. */
struct run_notice {
    char *line;
    struct buffer labels;
};

/* The modules of one name, in every run. */
struct compared_module {
    uint64_t build; /* a hash of what identifies the first one's code; 0 when unknown */
    bool builds_differ;
    bool is_in[SIDE_COUNT];
};

struct comparison {
    struct call_tree tree;
    struct runs runs[SIDE_COUNT];
    struct run_stacks stacks;
    struct paired_series *own, *with_callees; /* by frame, once it is finished */
    struct cost without_callers[SIDE_COUNT];  /* the samples whose stacks are not whole */
    VEC(struct compared_module) modules;
    struct id_map module_by_name;  /* by its hash */
    struct id_map module_by_frame; /* for code without a symbol */
    VEC(struct run_notice) run_notices;
    struct notices notices; /* with the runs' own, once it is finished */

    struct error cost_flaw; /* why the sides' costs cannot be compared; empty when they can */

    /* From the first run. */
    char *event, *unit;
    bool user_only;
    enum grouping by;
    uint32_t busiest_thread; /* a frame */
};

/* Adds the view's first event as one run; the view is not needed afterwards. */
int comparison_add(struct comparison *comparison, enum side side, const char *label,
                   const struct view *view, struct error *error);

/* Call it once each side has a run. Returns 0 or -ENOMEM. */
int comparison_finish(struct comparison *comparison);

void comparison_free(struct comparison *comparison);

struct difference {
    uint32_t id; /* a frame or node, as the family has it */
    struct change share, cost;
};

typedef VEC(struct difference) difference_list;

/*
 * Fills an empty list with each member that has weight: significant changes of share first, and
 * the largest first within those and the rest. Of stacks, which are many, it takes only the
 * significant. Returns 0 or -ENOMEM.
 */
int comparison_differences(const struct comparison *comparison, enum family family,
                           difference_list *list);

/*
 * Fills an empty list with the functions whose share with callees changed significantly, and not
 * merely as their own share did; the largest change first. Returns 0 or -ENOMEM.
 */
int comparison_changed_callers(const struct comparison *comparison, difference_list *list);

/*
 * Fills an empty list with the functions by the change in their own cost: significant changes
 * first, and the largest first within those and the rest. Returns 0 or -ENOMEM.
 */
int comparison_by_cost(const struct comparison *comparison, difference_list *list);

/*
 * Completes a list that has only its ids, which are nodes in ascending order, with their changes
 * with callees. All nodes share the risk; `weights` are theirs, as run_stacks_total_weights gives
 * them. Returns 0 or -ENOMEM.
 */
int comparison_judge_subtrees(const struct comparison *comparison,
                              uint64_t *const weights[SIDE_COUNT], difference_list *list);

/* The change in the weight of a whole run. */
struct change comparison_total(const struct comparison *comparison);

enum slowdown {
    SLOWDOWN_RULED_OUT,  /* the whole interval is within the limit */
    SLOWDOWN_NOT_SHOWN,  /* the interval allows for one */
    SLOWDOWN_FOUND,      /* the total rose significantly, and by more than the limit */
    SLOWDOWN_UNKNOWABLE, /* see `cost_flaw` */
};

enum slowdown comparison_slowdown(const struct comparison *comparison, double percent_allowed);

#endif
