/* Turns the catalog's stacks of addresses into the view's stacks of frames. */
#include "profiler/analysis/idle.h"
#include "profiler/analysis/view_parts.h"
#include "profiler/model/text.h"

/* The node that a stack of the catalog became under a starting node. */
struct built_stack {
    uint32_t start;
    uint32_t node; /* both are NO_ID until it is built */
};

struct builder {
    struct view *view;
    const struct catalog *catalog;
    struct call_tree *tree;
    struct id_map roots;       /* (thread, CPU, truncated) to the node that code starts under */
    struct id_map frames;      /* (function or source frame, group, inlined) to its frame */
    struct built_stack *built; /* by stack, under the first starting node that had it */
    struct id_map built_again; /* (any other starting node, stack) to its node */
    /* By the catalog's event: the view's that shows it alone, and wall-clock; plus 1, or 0. */
    uint32_t (*shown_as)[2];
    VEC(uint32_t) unbuilt;
    struct buffer label;
    uint32_t group; /* of the stack being built */
};

static uint64_t pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

static uint32_t remember(struct id_map *map, uint64_t key, uint32_t id)
{
    return id == NO_ID || id_map_put(map, key, id) ? NO_ID : id;
}

static uint32_t built_node(const struct builder *builder, uint32_t start, uint32_t stack)
{
    struct built_stack first = builder->built[stack];

    return first.start == start ? first.node
                                : id_map_get(&builder->built_again, pair(start, stack));
}

/* A stack that was built again counts even if it added no node, as with hidden frames. */
static bool is_too_large(const struct builder *builder)
{
    return builder->tree->nodes.count > builder->view->max_nodes ||
           builder->built_again.entries.count > builder->view->max_nodes;
}

static uint32_t remember_stack(struct builder *builder, uint32_t start, uint32_t stack,
                               uint32_t node)
{
    if (node == NO_ID || is_too_large(builder))
        return NO_ID;
    if (builder->built[stack].node != NO_ID && builder->built[stack].start != start)
        return remember(&builder->built_again, pair(start, stack), node);
    builder->built[stack] = (struct built_stack){start, node};
    return node;
}

static uint32_t add_marker(struct builder *builder, uint32_t parent, const char *name,
                           enum frame_role role)
{
    struct tree_frame frame = {.name = name, .role = role};

    return call_tree_node(builder->tree, parent, call_tree_frame(builder->tree, &frame));
}

static const char *name_or_unknown(const struct catalog *catalog, string_id name)
{
    return name ? catalog_text(catalog, name) : "[unnamed]";
}

static void describe_root(struct builder *builder, enum grouping by, const struct sample *key)
{
    const struct thread_info *thread = &builder->catalog->threads.items[key->thread];
    const char *name = name_or_unknown(builder->catalog, thread->name);

    buffer_append_text(&builder->label, builder->label.size ? " / " : "");
    if (by == BY_THREAD)
        buffer_printf(&builder->label, "%s (tid %d)", name, thread->tid);
    else if (by == BY_PROCESS)
        buffer_printf(&builder->label, "%s (pid %d)",
                      name_or_unknown(builder->catalog, thread->process_name), thread->pid);
    else if (by == BY_CPU && key->cpu >= 0)
        buffer_printf(&builder->label, "cpu %d", key->cpu);
    else
        buffer_append_text(&builder->label, by == BY_CPU ? "[unknown cpu]" : name);
}

static uint32_t starting_node(struct builder *builder, const struct sample *key)
{
    const struct view_options *options = &builder->view->options;
    bool is_truncated = sample_is_truncated(key);
    uint64_t root = pair(key->thread, (uint32_t)key->cpu << 1 | is_truncated);
    uint32_t node = id_map_get(&builder->roots, root);

    if (node != NO_ID)
        return node;
    builder->label.size = 0;
    if (options->within)
        describe_root(builder, options->within, key);
    if (options->by >= BY_THREAD || !options->within)
        describe_root(builder, options->by, key);
    node = add_marker(builder, NO_ID, buffer_text(&builder->label), ROLE_ROOT);
    if (is_truncated && node != NO_ID)
        node = add_marker(builder, node, MARKER_TRUNCATED, ROLE_TRUNCATED);
    return remember(&builder->roots, root, node);
}

static uint32_t group_of(const struct builder *builder, uint32_t start)
{
    const struct tree_node *nodes = builder->tree->nodes.items;
    const struct view_options *options = &builder->view->options;

    if (!options->splits_frames || !options->within || options->by >= BY_THREAD)
        return 0;
    return nodes[nodes[start].parent == NO_ID ? start : nodes[start].parent].frame + 1;
}

static uint32_t new_code_frame(struct builder *builder, const struct source_frame *source,
                               bool is_inlined)
{
    const struct catalog *catalog = builder->catalog;
    const struct function *function = &catalog->functions.items[source->function];
    const struct module_info *module = &catalog->modules.items[function->module];
    enum grouping by = builder->view->options.by;
    struct tree_frame frame = {
        .name = name_or_unknown(catalog, by == BY_MODULE ? module->name : function->name),
        .module = catalog_text(catalog, module->name),
        .kind = module->kind,
        .group = builder->group,
        .always_inlined = is_inlined,
        .is_unnamed = function->is_unnamed && by != BY_MODULE,
    };

    if (by == BY_LINE && source->line) {
        frame.file = catalog_text(catalog, source->file);
        frame.line = source->line;
        builder->label.size = 0;
        buffer_printf(&builder->label, "%s %s:%u", frame.name, text_base_name(frame.file),
                      frame.line);
        frame.name = buffer_text(&builder->label);
    }
    return call_tree_frame(builder->tree, &frame);
}

/* `source` is an index into the catalog's source frames, or NO_ID for the bare function. */
static uint32_t add_code(struct builder *builder, uint32_t parent, uint32_t function,
                         uint32_t source, bool is_inlined)
{
    enum grouping by = builder->view->options.by;
    bool has_line = by == BY_LINE && source != NO_ID;
    uint64_t key = pair(has_line ? source : function,
                        builder->group << 2 | (uint32_t)has_line << 1 | is_inlined);
    uint32_t frame = id_map_get(&builder->frames, key);
    struct source_frame bare = {.function = function};

    if (frame_is_hidden(&builder->view->hidden,
                        source == NO_ID ? &bare : &builder->catalog->source_frames.items[source]))
        return parent;
    if (frame == NO_ID) {
        frame = new_code_frame(
            builder, has_line ? &builder->catalog->source_frames.items[source] : &bare, is_inlined);
        frame = remember(&builder->frames, key, frame);
    }
    if (by == BY_MODULE && builder->tree->nodes.items[parent].frame == frame)
        return parent;
    return call_tree_node(builder->tree, parent, frame);
}

static uint32_t own_source_frame(const struct location *location)
{
    return location->source_frame_count
               ? location->first_source_frame + location->source_frame_count - 1
               : NO_ID;
}

static uint32_t add_function(struct builder *builder, uint32_t node,
                             const struct location *location)
{
    return add_code(builder, node, location->function, own_source_frame(location), false);
}

static uint32_t add_inlined_calls(struct builder *builder, uint32_t node,
                                  const struct location *location)
{
    const struct view_options *options = &builder->view->options;
    uint32_t first = location->first_source_frame;
    uint32_t source = own_source_frame(location);

    if (source == NO_ID || options->no_inline || options->by == BY_MODULE)
        return node;
    while (node != NO_ID && source-- > first)
        node = add_code(builder, node, builder->catalog->source_frames.items[source].function,
                        source, true);
    return node;
}

static const struct location *location_of(const struct builder *builder, uint32_t stack)
{
    return &builder->catalog->locations.items[builder->catalog->stacks.items[stack].location];
}

static bool python_comes_next(const struct builder *builder)
{
    if (!builder->unbuilt.count)
        return false;

    const struct location *next =
        location_of(builder, builder->unbuilt.items[builder->unbuilt.count - 1]);
    return builder->catalog->modules.items[next->module].kind == MODULE_PYTHON;
}

/*
 * Finds the innermost caller that has a node already, and adds the frames below it. What is inlined
 * into an interpreter works for the Python function that is running, so it comes after that.
 */
static uint32_t add_stack(struct builder *builder, uint32_t start, uint32_t stack)
{
    const struct stack_node *stacks = builder->catalog->stacks.items;
    uint32_t node = NO_ID;

    builder->unbuilt.count = 0;
    for (; stack != NO_ID; stack = stacks[stack].parent) {
        node = python_comes_next(builder) ? NO_ID : built_node(builder, start, stack);
        if (node != NO_ID)
            break;
        if (vec_push(&builder->unbuilt, stack))
            return NO_ID;
    }
    if (node == NO_ID)
        node = start;
    while (node != NO_ID && builder->unbuilt.count) {
        stack = builder->unbuilt.items[--builder->unbuilt.count];

        const struct location *location = location_of(builder, stack);
        node = add_function(builder, node, location);
        while (node != NO_ID && python_comes_next(builder)) {
            stack = builder->unbuilt.items[--builder->unbuilt.count];
            node = add_function(builder, node, location_of(builder, stack));
        }
        node = remember_stack(builder, start, stack, add_inlined_calls(builder, node, location));
    }
    return node;
}

static uint32_t node_of_tally(struct builder *builder, const struct sample *key)
{
    uint32_t start = starting_node(builder, key);

    if (start == NO_ID)
        return NO_ID;
    builder->group = group_of(builder, start);

    uint32_t node = add_stack(builder, start, key->stack);
    if (node == start) {
        struct tree_frame frame = {
            .name = MARKER_HIDDEN, .group = builder->group, .stands_for_hidden = true};

        node = call_tree_node(builder->tree, start, call_tree_frame(builder->tree, &frame));
    }
    if (node == NO_ID || !builder->catalog->events.items[key->event].is_off_cpu)
        return node;
    if (key->preempted)
        return add_marker(builder, node, MARKER_PREEMPTED, ROLE_PREEMPTED);
    return add_marker(builder, node, MARKER_BLOCKED, ROLE_BLOCKED);
}

static int add_tally(struct builder *builder, uint32_t id, bool sets_idle_apart)
{
    const struct tally *tally = &builder->view->profile->tallies.items[id];
    struct sample sample = tally_sample(tally);
    bool is_idle = sets_idle_apart && sample_is_idle(builder->catalog, &sample);

    for (uint32_t as_wall_clock = 0; as_wall_clock < 2; as_wall_clock++) {
        uint32_t position = builder->shown_as[tally->key.event][as_wall_clock];

        if (!position)
            continue;

        struct view_event *event = &builder->view->events.items[position - 1];
        struct view_row row = {is_idle ? NO_ID : node_of_tally(builder, &sample), id};
        struct cost cost = view_row_cost(builder->view, &row);
        if (is_idle) {
            cost_add(&event->idle, &cost);
            continue;
        }
        if (row.node == NO_ID || vec_push(&event->rows, row) ||
            sample_quality_add(&event->quality, builder->catalog, &sample, &tally->cost))
            return -ENOMEM;
        cost_add(&event->total, &cost);
    }
    return 0;
}

/* Where there are only idle samples, they are shown. */
static bool has_work(const struct view *view, const struct stack_verdicts *verdicts,
                     const struct view_event *event)
{
    vec_for_each(tally, &view->profile->tallies) {
        struct sample sample = tally_sample(tally);

        if (sample.event == event->source && view_passes(view, verdicts, tally) &&
            !sample_is_idle(view->catalog, &sample))
            return true;
    }
    return false;
}

static int add_tallies(struct builder *builder, const struct stack_verdicts *verdicts)
{
    const struct view *view = builder->view;
    size_t stack_count = view->catalog->stacks.count;
    bool sets_idle_apart =
        view->options.sets_idle_apart && has_work(view, verdicts, view->events.items);
    int result = 0;

    builder->built = reallocarray(NULL, stack_count + 1, sizeof(*builder->built));
    builder->shown_as = calloc(view->catalog->events.count + 1, sizeof(*builder->shown_as));
    if (!builder->built || !builder->shown_as)
        return -ENOMEM;
    for (uint32_t i = 0; i < view->events.count; i++) {
        const struct view_event *event = &view->events.items[i];

        builder->shown_as[event->source][event->off_cpu != NO_ID] = i + 1;
        if (event->off_cpu != NO_ID)
            builder->shown_as[event->off_cpu][1] = i + 1;
    }
    memset(builder->built, 0xff, stack_count * sizeof(*builder->built));
    for (uint32_t id = 0; !result && id < view->profile->tallies.count; id++)
        if (view_passes(view, verdicts, &view->profile->tallies.items[id]))
            result = add_tally(builder, id, sets_idle_apart);
    return result;
}

int view_add_rows(struct view *view, const struct stack_verdicts *verdicts, struct error *error)
{
    uint64_t in_proportion =
        VIEW_MAX_EXPANSION * ((uint64_t)view->catalog->stacks.count + view->profile->tallies.count);
    struct builder builder = {.view = view, .catalog = view->catalog, .tree = &view->tree};

    view->max_nodes = in_proportion > VIEW_MAX_NODES ? in_proportion : VIEW_MAX_NODES;

    int result = add_tallies(&builder, verdicts);
    bool is_refused = result && is_too_large(&builder);

    id_map_free(&builder.roots);
    id_map_free(&builder.frames);
    id_map_free(&builder.built_again);
    free(builder.built);
    free(builder.shown_as);
    vec_free(&builder.unbuilt);
    result |= buffer_finish(&builder.label);
    if (is_refused)
        return error_set(error, E2BIG,
                         "with inlined calls, and for each thread, the call tree is past the limit "
                         "of %s frames; report with --no-inline, or choose threads with --tid",
                         text_count(view->max_nodes).text);
    return result || call_tree_link(&view->tree) ? error_no_memory(error) : 0;
}
