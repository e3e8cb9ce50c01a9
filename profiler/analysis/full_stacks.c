#include "profiler/analysis/full_stacks.h"

#include "profiler/model/text.h"

/*
 * An output is refused only when it is past both figures, so a recording of ordinary stacks may be
 * of any length. The first admits the deepest stack that the recorder takes, sampled at each level.
 */
static const struct stack_limit {
    const char *unit;
    uint64_t in_all, on_average;
} frame_limit = {"frames", 150000000, 1000}, name_limit = {"bytes of names", 4000000000, 128000};

/* In floating point, which cannot wrap. */
struct written_stacks {
    double count, size;
};

static int judge(struct written_stacks written, const struct stack_limit *limit, const char *format,
                 struct error *error)
{
    if (written.size <= (double)limit->in_all ||
        written.size <= (double)limit->on_average * written.count)
        return 0;
    return error_set(error, E2BIG,
                     "%s writes each stack in full, and these are past the limit of %s %s for "
                     "stacks that average over %s; use the text or svg format, or take fewer "
                     "samples with --time",
                     format, text_count(limit->in_all).text, limit->unit,
                     text_count(limit->on_average).text);
}

static uint64_t *sizes_by_node(const struct call_tree *tree, const struct stack_limit *limit)
{
    uint64_t *by_node = calloc(tree->nodes.count + 1, sizeof(*by_node));
    size_t *by_frame = calloc(tree->frames.count + 1, sizeof(*by_frame));

    if (!by_node || !by_frame) {
        free(by_node);
        free(by_frame);
        return NULL;
    }
    for (size_t id = 0; id < tree->frames.count; id++)
        by_frame[id] = limit == &name_limit ? strlen(tree->frames.items[id].name) : 1;
    for (size_t id = 0; id < tree->nodes.count; id++) {
        const struct tree_node *node = &tree->nodes.items[id];

        by_node[id] = by_frame[node->frame] + (node->parent == NO_ID ? 0 : by_node[node->parent]);
    }
    free(by_frame);
    return by_node;
}

static int check_nodes(const struct call_tree *tree, const bool *is_written,
                       const struct stack_limit *limit, const char *format, struct error *error)
{
    uint64_t *sizes = sizes_by_node(tree, limit);
    struct written_stacks written = {0};

    if (!sizes)
        return error_no_memory(error);
    for (size_t id = 0; id < tree->nodes.count; id++) {
        written.count += is_written[id];
        written.size += is_written[id] ? (double)sizes[id] : 0;
    }
    free(sizes);
    return judge(written, limit, format, error);
}

int full_stacks_check_nodes(const struct call_tree *tree, const bool *is_written,
                            const char *format, struct error *error)
{
    int result = check_nodes(tree, is_written, &frame_limit, format, error);

    return result ? result : check_nodes(tree, is_written, &name_limit, format, error);
}

/* An address counts as a frame even where it is hidden, since it must be stepped over. */
static uint64_t size_of_location(const struct view *view, const struct location *location,
                                 const struct stack_limit *limit, const size_t *string_sizes)
{
    const struct catalog *catalog = view->catalog;
    const struct module_info *module = &catalog->modules.items[location->module];
    uint64_t frames = 0, bytes = 0;
    struct source_frame frame;

    for (uint32_t position = 0; view_next_frame(view, location, &position, &frame); frames++)
        bytes += string_sizes[catalog->functions.items[frame.function].name];
    if (limit == &frame_limit)
        return frames ? frames : 1;
    return frames ? bytes + string_sizes[module->path ? module->path : module->name] : 0;
}

static uint64_t *sizes_by_stack(const struct view *view, const struct stack_limit *limit)
{
    const struct catalog *catalog = view->catalog;
    size_t *by_string = calloc(catalog->strings.count + 1, sizeof(*by_string));
    uint64_t *by_location = calloc(catalog->locations.count + 1, sizeof(*by_location));
    uint64_t *by_stack =
        by_string && by_location ? calloc(catalog->stacks.count + 1, sizeof(*by_stack)) : NULL;

    for (size_t id = 0; by_stack && id < catalog->strings.count; id++)
        by_string[id] = strlen(catalog->strings.items[id]);
    for (size_t id = 0; by_stack && id < catalog->locations.count; id++)
        by_location[id] = size_of_location(view, &catalog->locations.items[id], limit, by_string);
    for (size_t id = 0; by_stack && id < catalog->stacks.count; id++) {
        const struct stack_node *node = &catalog->stacks.items[id];

        by_stack[id] =
            by_location[node->location] + (node->parent == NO_ID ? 0 : by_stack[node->parent]);
    }
    free(by_string);
    free(by_location);
    return by_stack;
}

static int check_rows(const struct view *view, struct stack_spelling spelling,
                      const struct stack_limit *limit, const char *format, struct error *error)
{
    uint64_t *sizes =
        spelling.by_address ? sizes_by_stack(view, limit) : sizes_by_node(&view->tree, limit);
    struct written_stacks written = {0};

    if (!sizes)
        return error_no_memory(error);
    vec_for_each(event, &view->events) {
        vec_for_each(row, &event->rows) {
            const struct tally *tally = &view->profile->tallies.items[row->tally];
            double times = spelling.for_each_sample ? (double)tally->cost.samples : 1;

            written.count += times;
            written.size +=
                times * (double)sizes[spelling.by_address ? tally->key.stack : row->node];
        }
    }
    free(sizes);
    return judge(written, limit, format, error);
}

static int check_sampled_nodes(const struct view *view, const char *format, struct error *error)
{
    bool *is_sampled = calloc(view->tree.nodes.count + 1, sizeof(*is_sampled));

    if (!is_sampled)
        return error_no_memory(error);
    vec_for_each(event, &view->events)
        vec_for_each(row, &event->rows)
            is_sampled[row->node] = true;

    int result = full_stacks_check_nodes(&view->tree, is_sampled, format, error);
    free(is_sampled);
    return result;
}

int full_stacks_check_view(const struct view *view, struct stack_spelling spelling,
                           const char *format, struct error *error)
{
    if (!spelling.by_address && !spelling.for_each_sample)
        return check_sampled_nodes(view, format, error);

    int result = check_rows(view, spelling, &frame_limit, format, error);
    return result || !spelling.with_names ? result
                                          : check_rows(view, spelling, &name_limit, format, error);
}
