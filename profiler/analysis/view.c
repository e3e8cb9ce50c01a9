/* Adding a view's rows up: by node, by frame, and into the hot-function table. */
#include "profiler/analysis/view.h"

#include "profiler/model/text.h"

#define MAX_FUNCTIONS_SUGGESTED 8

const char *const grouping_names[GROUPING_COUNT] = {
    "function", "line", "module", "thread", "process", "cpu", "comm",
};

struct cost view_row_cost(const struct view *view, const struct view_row *row)
{
    const struct tally *tally = &view->profile->tallies.items[row->tally];
    struct cost cost = tally->cost;

    if (view->options.count_samples)
        return (struct cost){cost.samples, cost.samples, (double)cost.samples};
    return cost_scaled(cost, event_scale(&view->catalog->events.items[tally->key.event]));
}

bool view_row_is_hidden(const struct view *view, const struct view_row *row)
{
    uint32_t node = row->node;

    if (call_tree_frame_of(&view->tree, node)->role != ROLE_CODE)
        node = view->tree.nodes.items[node].parent;
    return call_tree_frame_of(&view->tree, node)->stands_for_hidden;
}

bool view_next_frame(const struct view *view, const struct location *location, uint32_t *position,
                     struct source_frame *frame)
{
    uint32_t count = location->source_frame_count;

    if (!count) {
        *frame = (struct source_frame){.function = location->function};
        return (*position)++ == 0 && !frame_is_hidden(&view->hidden, frame);
    }
    if (!*position && (view->options.no_inline || view->options.by == BY_MODULE))
        *position = count - 1;
    while (*position < count) {
        *frame = view->catalog->source_frames.items[location->first_source_frame + (*position)++];
        if (!frame_is_hidden(&view->hidden, frame))
            return true;
    }
    return false;
}

static uint32_t read_row(const struct node_costs *self, size_t index, struct cost *cost)
{
    const struct view_row *rows = self->entries;

    *cost = view_row_cost(self->context, &rows[index]);
    return rows[index].node;
}

struct node_costs view_node_costs(const struct view *view, const struct view_event *event)
{
    return (struct node_costs){&view->tree, event->rows.count, read_row, event->rows.items, view};
}

struct tree_cost *view_frame_costs(const struct view *view, const struct view_event *event)
{
    struct node_costs costs = view_node_costs(view, event);

    return node_costs_by_frame(&costs);
}

static bool is_root(const struct tree_frame *frame)
{
    return frame->role == ROLE_ROOT;
}

struct wait_cost *view_wait_costs(const struct view *view, const struct view_event *event)
{
    const struct tree_node *nodes = view->tree.nodes.items;
    bool lists_roots = view_listed_role(view) == ROLE_ROOT;
    uint32_t *roots = lists_roots ? call_tree_innermost(&view->tree, is_root) : NULL;
    struct wait_cost *by_frame = calloc(view->tree.frames.count + 1, sizeof(*by_frame));

    if (!by_frame || (lists_roots && !roots)) {
        free(roots);
        free(by_frame);
        return NULL;
    }
    vec_for_each(row, &event->rows) {
        enum frame_role role = call_tree_frame_of(&view->tree, row->node)->role;
        struct cost cost = view_row_cost(view, row);

        if (role != ROLE_BLOCKED && role != ROLE_PREEMPTED)
            continue;

        uint32_t node = roots ? roots[row->node] : call_tree_waiter(&view->tree, row->node);
        struct wait_cost *waits = &by_frame[nodes[node].frame];
        cost_add(role == ROLE_BLOCKED ? &waits->blocked : &waits->preempted, &cost);
    }
    free(roots);
    return by_frame;
}

static int compare_hot(const void *left, const void *right, void *context)
{
    const struct view *view = context;
    const struct tree_frame *frames = view->tree.frames.items;
    const struct hot_entry *a = left, *b = right;
    int order =
        view->options.sort_by_total ? COMPARE(b->cost.total.weight, a->cost.total.weight) : 0;

    if (!order)
        order = COMPARE(b->cost.self.weight, a->cost.self.weight);
    if (!order)
        order = COMPARE(b->cost.total.weight, a->cost.total.weight);
    if (!order)
        order = strcmp(frames[a->frame].name, frames[b->frame].name);
    return order ? order : COMPARE(a->frame, b->frame);
}

int view_check_tables(const struct view *view, struct error *error)
{
    uint64_t events = 0;

    vec_for_each(event, &view->events)
        events += event->rows.count > 0;

    bool for_nodes = events * view->tree.nodes.count > VIEW_MAX_EVENT_NODES;
    if (events <= VIEW_FEW_EVENTS ||
        (!for_nodes && events * view->tree.frames.count <= VIEW_MAX_EVENT_FRAMES))
        return 0;
    return error_set(error, E2BIG,
                     "%s events times %s %s is past the limit of %s; choose events with -e",
                     text_count(events).text,
                     text_count(for_nodes ? view->tree.nodes.count : view->tree.frames.count).text,
                     for_nodes ? "frames of the call tree" : "functions",
                     text_count(for_nodes ? VIEW_MAX_EVENT_NODES : VIEW_MAX_EVENT_FRAMES).text);
}

int view_hot_table(const struct view *view, const struct view_event *event, hot_table *table)
{
    if (!event->rows.count)
        return 0;

    enum frame_role listed = view_listed_role(view);
    struct tree_cost *by_frame = view_frame_costs(view, event);
    int result = by_frame ? 0 : -ENOMEM;

    for (uint32_t frame = 0; !result && frame < view->tree.frames.count; frame++)
        if (view->tree.frames.items[frame].role == listed && by_frame[frame].total.samples)
            result = vec_push(table, (struct hot_entry){frame, by_frame[frame]});
    free(by_frame);
    if (!result && table->count)
        qsort_r(table->items, table->count, sizeof(*table->items), compare_hot, (void *)view);
    return result;
}

void view_list_hottest(const struct view *view, struct buffer *list)
{
    const struct view_event *event = view->events.items;
    hot_table table = {0};

    while (!event->total.samples && event + 1 < view->events.items + view->events.count)
        event++;
    if (view_hot_table(view, event, &table) == 0)
        for (size_t i = 0; i < table.count && i < MAX_FUNCTIONS_SUGGESTED; i++)
            buffer_printf(list, "%s%.60s", i ? ", " : "",
                          view->tree.frames.items[table.items[i].frame].name);
    vec_free(&table);
}
