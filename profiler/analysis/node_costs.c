#include "profiler/analysis/node_costs.h"

/* A node's entries are chained. Each link is an index plus 1, so that 0 ends a chain. */
struct cost_walk {
    const struct node_costs *costs;
    uint32_t *first_entry; /* by node */
    uint32_t *next_entry;
    VEC(struct tree_cost) path;
};

static void chain_entries(struct cost_walk *walk)
{
    for (uint32_t i = (uint32_t)walk->costs->count; i--;) {
        struct cost cost;
        uint32_t node = walk->costs->entry(walk->costs, i, &cost);

        walk->next_entry[i] = walk->first_entry[node];
        walk->first_entry[node] = i + 1;
    }
}

static struct tree_cost own_cost(const struct cost_walk *walk, uint32_t node)
{
    struct cost sum = {0}, cost;

    for (uint32_t link = walk->first_entry[node]; link; link = walk->next_entry[link - 1]) {
        walk->costs->entry(walk->costs, link - 1, &cost);
        cost_add(&sum, &cost);
    }
    return (struct tree_cost){sum, sum};
}

/* Depth first without recursion, since a stack may be very deep. */
static int visit_nodes(struct cost_walk *walk, node_visitor *visit, void *context)
{
    const struct tree_node *nodes = walk->costs->tree->nodes.items;

    for (uint32_t id = walk->costs->tree->first_root; id != NO_ID;) {
        uint32_t next = nodes[id].first_child;

        if (vec_push(&walk->path, own_cost(walk, id)))
            return -ENOMEM;
        for (; next == NO_ID && walk->path.count; id = nodes[id].parent) {
            struct tree_cost *cost = &walk->path.items[--walk->path.count];

            if (cost->total.samples || cost->total.weight)
                visit(context, id, cost);
            if (walk->path.count)
                cost_add(&cost[-1].total, &cost->total);
            next = nodes[id].next_sibling;
        }
        id = next;
    }
    return 0;
}

int node_costs_walk(const struct node_costs *costs, node_visitor *visit, void *context)
{
    if (!costs->count)
        return 0;

    struct cost_walk walk = {
        .costs = costs,
        .first_entry = calloc(costs->tree->nodes.count, sizeof(uint32_t)),
        .next_entry = calloc(costs->count, sizeof(uint32_t)),
    };
    int result = -ENOMEM;

    if (walk.first_entry && walk.next_entry) {
        chain_entries(&walk);
        result = visit_nodes(&walk, visit, context);
    }
    free(walk.first_entry);
    free(walk.next_entry);
    vec_free(&walk.path);
    return result;
}

uint64_t *node_costs_total_weights(const struct node_costs *costs)
{
    uint64_t *weights = calloc(costs->tree->nodes.count + 1, sizeof(*weights));

    if (!weights)
        return NULL;
    for (size_t i = 0; i < costs->count; i++) {
        struct cost cost;
        uint32_t node = costs->entry(costs, i, &cost);

        weights[node] += cost.weight;
    }
    call_tree_add_callees(costs->tree, weights);
    return weights;
}

struct frame_sums {
    const struct call_tree *tree;
    struct tree_cost *by_frame;
};

static void add_to_frame(void *context, uint32_t id, const struct tree_cost *cost)
{
    const struct frame_sums *sums = context;
    const struct tree_node *nodes = sums->tree->nodes.items;
    enum frame_role role = call_tree_frame_of(sums->tree, id)->role;
    struct tree_cost *sum = &sums->by_frame[nodes[id].frame];

    cost_add(&sum->self, role == ROLE_ROOT ? &cost->total : &cost->self);
    if (role == ROLE_BLOCKED || role == ROLE_PREEMPTED)
        cost_add(&sums->by_frame[nodes[call_tree_waiter(sums->tree, id)].frame].self, &cost->self);
    if (!nodes[id].is_recursive)
        cost_add(&sum->total, &cost->total);
}

struct tree_cost *node_costs_by_frame(const struct node_costs *costs)
{
    struct frame_sums sums = {costs->tree,
                              calloc(costs->tree->frames.count + 1, sizeof(struct tree_cost))};

    if (sums.by_frame && node_costs_walk(costs, add_to_frame, &sums) == 0)
        return sums.by_frame;
    free(sums.by_frame);
    return NULL;
}
