/* What each run of a comparison spent in each stack. Only stacks with samples take room. */
#ifndef PMC_ANALYSIS_RUN_STACKS_H
#define PMC_ANALYSIS_RUN_STACKS_H

#include "profiler/analysis/node_costs.h"
#include "profiler/analysis/statistics.h"

struct stack_entry {
    uint32_t node;
    uint32_t earlier; /* the node's entry in an earlier run, or NO_ID */
    struct cost cost;
};

struct compared_run {
    uint64_t first_entry;
    enum side side;
    struct cost whole;
};

/* A zeroed one is empty. */
struct run_stacks {
    VEC(struct compared_run) runs;
    VEC(struct stack_entry) entries; /* one run after another */
    VEC(uint32_t) last_entry;        /* by node, or NO_ID */
};

/* `merged` maps the nodes of `costs` to those of `tree`. Returns 0 or -ENOMEM. */
int run_stacks_add(struct run_stacks *stacks, enum side side, const struct node_costs *costs,
                   const struct call_tree *tree, const uint32_t *merged);

void run_stacks_free(struct run_stacks *stacks);

/* One run's own costs, in the tree that it was added to. */
struct node_costs run_stacks_costs(const struct run_stacks *stacks, const struct compared_run *run,
                                   const struct call_tree *tree);

/* By node, its weight with callees in all of a side's runs, for the caller to free; or NULL. */
uint64_t *run_stacks_total_weights(const struct run_stacks *stacks, enum side side,
                                   const struct call_tree *tree);

/* One node's own cost over the runs. */
struct paired_series run_stacks_series(const struct run_stacks *stacks, uint32_t node);

#endif
