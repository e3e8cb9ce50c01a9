#include "profiler/analysis/python_costs.h"

static bool is_python_frame(const struct tree_frame *frame)
{
    return frame->kind == MODULE_PYTHON;
}

static bool is_python(const struct call_tree *tree, uint32_t node)
{
    return is_python_frame(call_tree_frame_of(tree, node));
}

bool view_has_python_callers(const struct view *view)
{
    const struct call_tree *tree = &view->tree;

    for (uint32_t node = 0; node < tree->nodes.count; node++) {
        uint32_t parent = tree->nodes.items[node].parent;

        if (parent != NO_ID && is_python(tree, parent) && !is_python(tree, node) &&
            call_tree_frame_of(tree, node)->role == ROLE_CODE)
            return true;
    }
    return false;
}

int view_python_costs(const struct view *view, const struct view_event *event,
                      struct tree_cost **costs, struct wait_cost **waits)
{
    const struct call_tree *tree = &view->tree;

    *costs = view_frame_costs(view, event);
    *waits = calloc(tree->frames.count + 1, sizeof(**waits));

    uint32_t *python_nodes = *costs && *waits ? call_tree_innermost(tree, is_python_frame) : NULL;
    if (!python_nodes)
        return -ENOMEM;
    for (size_t frame = 0; frame < tree->frames.count; frame++)
        (*costs)[frame].self = (struct cost){0};
    vec_for_each(row, &event->rows) {
        enum frame_role role = call_tree_frame_of(tree, row->node)->role;
        struct cost cost = view_row_cost(view, row);
        uint32_t node = python_nodes[row->node];

        if (node == NO_ID)
            continue;

        uint32_t frame = tree->nodes.items[node].frame;
        cost_add(&(*costs)[frame].self, &cost);
        if (role == ROLE_BLOCKED || role == ROLE_PREEMPTED)
            cost_add(role == ROLE_BLOCKED ? &(*waits)[frame].blocked : &(*waits)[frame].preempted,
                     &cost);
    }
    free(python_nodes);
    return 0;
}
