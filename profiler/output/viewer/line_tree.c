#include "profiler/output/viewer/line_tree.h"

#include "internal/map.h"

struct line_builder {
    struct line_tree *tree;
    const struct view *view;
    struct call_tree names; /* a copy of the view's frames, to look functions up in */
    struct id_map frames;   /* the catalog's function to its frame */
    struct id_map files;    /* a path to its position */
    struct id_map places;   /* (path, number) to an id of that pair */
    struct id_map lines;    /* (place, frame) to its line */
    struct id_map nodes;    /* (parent, line) to its node */
    uint32_t place_count;
    VEC(struct source_frame) calls;
};

/* The key's id, which is `next` if it is new; NO_ID when memory runs out. */
static uint32_t intern(struct id_map *map, uint32_t high, uint32_t low, size_t next)
{
    uint64_t key = (uint64_t)high << 32 | low;
    uint32_t id = id_map_get(map, key);

    if (id != NO_ID)
        return id;
    return id_map_put(map, key, (uint32_t)next) ? NO_ID : (uint32_t)next;
}

static uint32_t frame_of(struct line_builder *builder, uint32_t function)
{
    const struct catalog *catalog = builder->view->catalog;
    uint32_t id = id_map_get(&builder->frames, function);

    if (id != NO_ID)
        return id;

    uint32_t module = catalog->functions.items[function].module;
    struct tree_frame frame = {
        .name = catalog_function_name(catalog, function),
        .module = catalog_text(catalog, catalog->modules.items[module].name),
    };
    id = call_tree_frame(&builder->names, &frame);
    return id == NO_ID || id_map_put(&builder->frames, function, id) ? NO_ID : id;
}

static uint32_t add_line(struct line_builder *builder, uint32_t frame,
                         const struct source_frame *call)
{
    struct line_tree *tree = builder->tree;
    uint32_t file = intern(&builder->files, 0, call->file, tree->files.count);
    uint32_t place = intern(&builder->places, call->file, call->line, builder->place_count);

    if (file == NO_ID || place == NO_ID ||
        (file == tree->files.count && vec_push(&tree->files, call->file)))
        return NO_ID;
    builder->place_count += place == builder->place_count;

    uint32_t line = intern(&builder->lines, place, frame, tree->lines.count);
    if (line == tree->lines.count &&
        vec_push(&tree->lines, (struct tree_line){frame, file, call->line}))
        return NO_ID;
    return line;
}

static uint32_t add_call(struct line_builder *builder, uint32_t parent,
                         const struct source_frame *call)
{
    struct line_tree *tree = builder->tree;
    uint32_t frame = frame_of(builder, call->function);

    if (frame == NO_ID)
        return NO_ID;
    if (frame >= builder->view->tree.frames.count)
        return parent;

    uint32_t line = add_line(builder, frame, call);
    uint32_t node =
        line == NO_ID ? NO_ID : intern(&builder->nodes, parent, line, tree->nodes.count);
    if (node == tree->nodes.count && vec_push(&tree->nodes, (struct line_node){parent, line}))
        return NO_ID;
    return node;
}

static uint32_t add_location(struct line_builder *builder, uint32_t node,
                             const struct location *location)
{
    struct source_frame call;

    builder->calls.count = 0;
    for (uint32_t position = 0; view_next_frame(builder->view, location, &position, &call);)
        if (call.line && vec_push(&builder->calls, call))
            return NO_ID;
    while (node != NO_ID && builder->calls.count)
        node = add_call(builder, node, &builder->calls.items[--builder->calls.count]);
    return node;
}

static int add_stacks(struct line_builder *builder)
{
    const struct view *view = builder->view;
    const struct stack_node *stacks = view->catalog->stacks.items;
    uint32_t *nodes = builder->tree->node_by_stack;

    vec_for_each(frame, &view->tree.frames)
        if (call_tree_frame(&builder->names, frame) == NO_ID)
            return -ENOMEM;
    /* NO_ID marks the stacks that need a node. */
    vec_for_each(event, &view->events)
        vec_for_each(row, &event->rows)
            for (uint32_t stack = view->profile->tallies.items[row->tally].key.stack;
                 stack != NO_ID && !nodes[stack]; stack = stacks[stack].parent)
                nodes[stack] = NO_ID;
    for (size_t stack = 0; stack < view->catalog->stacks.count; stack++) {
        uint32_t parent = stacks[stack].parent;

        if (!nodes[stack])
            continue;
        nodes[stack] = add_location(builder, parent == NO_ID ? 0 : nodes[parent],
                                    &view->catalog->locations.items[stacks[stack].location]);
        if (nodes[stack] == NO_ID)
            return -ENOMEM;
    }
    return 0;
}

int line_tree_fill(struct line_tree *tree, const struct view *view)
{
    struct line_builder builder = {.tree = tree, .view = view};

    tree->node_by_stack = calloc(view->catalog->stacks.count + 1, sizeof(*tree->node_by_stack));
    if (!tree->node_by_stack || vec_push(&tree->nodes, (struct line_node){0}))
        return -ENOMEM;
    if (view->options.by == BY_LINE || view->options.by == BY_MODULE)
        return 0;

    int result = add_stacks(&builder);
    call_tree_free(&builder.names);
    id_map_free(&builder.frames);
    id_map_free(&builder.files);
    id_map_free(&builder.places);
    id_map_free(&builder.lines);
    id_map_free(&builder.nodes);
    vec_free(&builder.calls);
    return result;
}

void line_tree_free(struct line_tree *tree)
{
    vec_free(&tree->files);
    vec_free(&tree->lines);
    vec_free(&tree->nodes);
    free(tree->node_by_stack);
}
