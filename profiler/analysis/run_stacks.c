#include "profiler/analysis/run_stacks.h"

static int add_cost(struct run_stacks *stacks, struct compared_run *run, uint32_t node,
                    const struct cost *cost)
{
    uint32_t *last = &stacks->last_entry.items[node];

    if (*last >= stacks->entries.count || *last < run->first_entry) {
        if (stacks->entries.count >= NO_ID ||
            vec_push(&stacks->entries, (struct stack_entry){.node = node, .earlier = *last}))
            return -ENOMEM;
        *last = (uint32_t)stacks->entries.count - 1;
    }
    cost_add(&stacks->entries.items[*last].cost, cost);
    cost_add(&run->whole, cost);
    return 0;
}

int run_stacks_add(struct run_stacks *stacks, enum side side, const struct node_costs *costs,
                   const struct call_tree *tree, const uint32_t *merged)
{
    struct compared_run run = {.first_entry = stacks->entries.count, .side = side};

    while (stacks->last_entry.count < tree->nodes.count)
        if (vec_push(&stacks->last_entry, NO_ID))
            return -ENOMEM;
    for (size_t i = 0; i < costs->count; i++) {
        struct cost cost;
        uint32_t node = costs->entry(costs, i, &cost);

        if (add_cost(stacks, &run, merged[node], &cost))
            return -ENOMEM;
    }
    return vec_push(&stacks->runs, run);
}

void run_stacks_free(struct run_stacks *stacks)
{
    vec_free(&stacks->runs);
    vec_free(&stacks->entries);
    vec_free(&stacks->last_entry);
}

static uint32_t read_entry(const struct node_costs *self, size_t index, struct cost *cost)
{
    const struct stack_entry *entries = self->entries;

    *cost = entries[index].cost;
    return entries[index].node;
}

struct node_costs run_stacks_costs(const struct run_stacks *stacks, const struct compared_run *run,
                                   const struct call_tree *tree)
{
    bool is_last = run + 1 == stacks->runs.items + stacks->runs.count;
    uint64_t end = is_last ? stacks->entries.count : run[1].first_entry;

    return (struct node_costs){
        .tree = tree,
        .count = (size_t)(end - run->first_entry),
        .entry = read_entry,
        .entries = &stacks->entries.items[run->first_entry],
    };
}

uint64_t *run_stacks_total_weights(const struct run_stacks *stacks, enum side side,
                                   const struct call_tree *tree)
{
    uint64_t *weights = calloc(tree->nodes.count + 1, sizeof(*weights));

    if (!weights)
        return NULL;
    for (uint32_t node = 0; node < tree->nodes.count; node++)
        weights[node] = run_stacks_series(stacks, node).sides[side].sum.weight;
    call_tree_add_callees(tree, weights);
    return weights;
}

struct paired_series run_stacks_series(const struct run_stacks *stacks, uint32_t node)
{
    struct paired_series series = {0};

    for (uint32_t id = stacks->last_entry.items[node]; id != NO_ID;
         id = stacks->entries.items[id].earlier) {
        const struct compared_run *run =
            &stacks->runs.items[vec_count_up_to(&stacks->runs, first_entry, id) - 1];

        series_add(&series.sides[run->side], &stacks->entries.items[id].cost, &run->whole);
    }
    return series;
}
