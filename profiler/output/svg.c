/* The flame graph of one event. */
#include "profiler/model/text.h"
#include "profiler/output/flame_graph.h"
#include "profiler/output/summary.h"

/* A name picks a hue within the range, and keeps it from one report to the next. */
struct family {
    const char *label; /* NULL to stay out of the legend */
    double hue, hue_range, saturation, lightness;
};

/* By module kind, and then by role. */
static const struct family families[] = {
    [MODULE_UNKNOWN] = {"unknown", 220, 0, 10, 70},
    [MODULE_PROGRAM] = {"program", 12, 20, 90, 68},
    [MODULE_LIBRARY] = {"library", 42, 12, 82, 66},
    [MODULE_KERNEL] = {"kernel", 160, 22, 45, 64},
    [MODULE_JIT] = {"JIT code", 85, 25, 50, 66},
    [MODULE_PYTHON] = {"Python", 285, 25, 55, 76},
    [MODULE_KIND_COUNT + ROLE_ROOT] = {NULL, 220, 0, 10, 78},
    [MODULE_KIND_COUNT + ROLE_TRUNCATED] = {"callers missing", 350, 0, 55, 74},
    [MODULE_KIND_COUNT + ROLE_BLOCKED] = {"blocked", 208, 0, 85, 70},
    [MODULE_KIND_COUNT + ROLE_PREEMPTED] = {"preempted", 245, 0, 70, 76},
};

struct painter {
    const struct view *view;
    const struct view_event *event;
    struct flame_layout layout;
    uint64_t *weights;       /* by node, with callees; only while it is laid out */
    struct tree_cost *costs; /* by box */
};

static size_t family_of(const struct tree_frame *frame)
{
    return frame->role == ROLE_CODE ? (size_t)frame->kind : MODULE_KIND_COUNT + (size_t)frame->role;
}

static struct color shade(const struct family *family, uint8_t hue_step, uint8_t light_step)
{
    return (struct color){family->hue + family->hue_range * hue_step / UINT8_MAX,
                          family->saturation, family->lightness + 8.0 * light_step / UINT8_MAX};
}

static struct color describe_box(const void *context, size_t box, struct buffer *details)
{
    const struct painter *painter = context;
    uint32_t node = painter->layout.boxes.items[box].node;
    const struct tree_frame *frame = call_tree_frame_of(&painter->view->tree, node);
    const struct tree_cost *cost = &painter->costs[box];
    double whole = (double)painter->event->total.weight;
    uint64_t hash = hash_bytes(frame->name, strlen(frame->name));

    buffer_printf(details, "%s, ", text_percent((double)cost->total.weight, whole).text);
    describe_cost(details, painter->view, painter->event, &cost->total);
    if (cost->self.weight)
        buffer_printf(details, "; self %s", text_percent((double)cost->self.weight, whole).text);
    if (*frame->module)
        buffer_printf(details, "; %s %s", frame->always_inlined ? "inlined in" : "in",
                      frame->module);
    return shade(&families[family_of(frame)], (uint8_t)(hash >> 56), (uint8_t)(hash >> 48));
}

static size_t fill_legend(const struct call_tree *tree, struct legend_entry *legend)
{
    bool is_used[ARRAY_COUNT(families)] = {0};
    size_t count = 0;

    vec_for_each(frame, &tree->frames)
        is_used[family_of(frame)] = true;
    for (size_t i = 0; i < ARRAY_COUNT(families); i++)
        if (is_used[i] && families[i].label)
            legend[count++] =
                (struct legend_entry){families[i].label, shade(&families[i], 128, 128)};
    return count;
}

static int draw(FILE *out, const struct painter *painter)
{
    const struct view *view = painter->view;
    const char *command = catalog_fact(view->catalog, "command");
    struct buffer subtitle = {0}, footnote = {0}, whole = {0};
    struct legend_entry legend[ARRAY_COUNT(families)];

    buffer_printf(&subtitle, "%s: ", painter->event->name);
    describe_event(&subtitle, view, painter->event);
    describe_cost(&whole, view, painter->event, &painter->event->total);
    describe_filters(&footnote, view);
    buffer_append_text(&footnote, footnote.size ? "; " : "");
    describe_recording(&footnote, view->catalog);

    struct flame_graph graph = {
        .tree = &view->tree,
        .layout = &painter->layout,
        .title = *command ? command : "Flame graph",
        .subtitle = buffer_text(&subtitle),
        .footnote = buffer_text(&footnote),
        .whole = buffer_text(&whole),
        .notices = &view->notices,
        .legend = legend,
        .legend_count = fill_legend(&view->tree, legend),
        .describe = describe_box,
        .context = painter,
    };
    int result = put_flame_graph(out, &graph);

    return result | buffer_finish(&subtitle) | buffer_finish(&footnote) | buffer_finish(&whole);
}

static double width_of(const void *context, uint32_t node)
{
    const struct painter *painter = context;

    return cost_share(&(struct cost){.weight = painter->weights[node]}, &painter->event->total);
}

static void keep_cost(void *context, uint32_t node, const struct tree_cost *cost)
{
    struct painter *painter = context;

    if (cost_share(&cost->total, &painter->event->total) < painter->layout.smallest_share)
        return;

    const struct flame_box *box = flame_box_of(&painter->layout, node);
    if (box)
        painter->costs[box - painter->layout.boxes.items] = *cost;
}

int write_svg(FILE *out, const struct view *view, const struct output_options *options)
{
    struct node_costs costs = view_node_costs(view, &view->events.items[0]);
    struct painter painter = {
        .view = view, .event = &view->events.items[0], .weights = node_costs_total_weights(&costs)};
    int result =
        painter.weights ? flame_lay_out(&painter.layout, &view->tree, width_of, &painter) : -ENOMEM;

    (void)options;
    free(painter.weights);
    if (!result) {
        painter.costs = calloc(painter.layout.boxes.count + 1, sizeof(*painter.costs));
        result = painter.costs ? node_costs_walk(&costs, keep_cost, &painter) : -ENOMEM;
    }
    if (!result)
        result = draw(out, &painter);
    free(painter.costs);
    vec_free(&painter.layout.boxes);
    return result;
}
