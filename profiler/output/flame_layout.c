#include "profiler/output/flame_layout.h"

/* Either makes a file of over 100 MB. The deepest stack has fewer frames than that. */
#define MAX_BOXES 400000
#define MAX_NAME_BYTES 128000000

/* A picture that is too large takes the next. With the last, it loses its top rows instead. */
static const double smallest_shares[] = {0.0001, 0.001, 0.01};

struct placing {
    struct flame_layout *layout;
    const struct call_tree *tree;
    node_width *width;
    const void *context;
    size_t name_bytes;
};

static int place_siblings(struct placing *placing, uint32_t node, struct flame_box below)
{
    struct flame_layout *layout = placing->layout;

    for (; node != NO_ID; node = placing->tree->nodes.items[node].next_sibling) {
        const struct tree_frame *frame = call_tree_frame_of(placing->tree, node);
        struct flame_box box = {node, below.row + 1, below.start,
                                placing->width(placing->context, node)};

        below.start += box.width;
        if (box.width < layout->smallest_share)
            continue;
        if (vec_push(&layout->boxes, box))
            return -ENOMEM;
        placing->name_bytes += strlen(frame->name) + strlen(frame->module);
        if (layout->boxes.count > MAX_BOXES || placing->name_bytes > MAX_NAME_BYTES)
            return -E2BIG;
    }
    return 0;
}

/* A row at a time. Returns -E2BIG when the last row does not fit. */
static int place_rows(struct placing *placing)
{
    struct flame_layout *layout = placing->layout;

    layout->boxes.count = placing->name_bytes = 0;

    int result = place_siblings(placing, placing->tree->first_root, (struct flame_box){0});
    for (size_t i = 0; !result && i < layout->boxes.count; i++) {
        struct flame_box below = layout->boxes.items[i];

        result = place_siblings(placing, placing->tree->nodes.items[below.node].first_child, below);
    }
    return result;
}

static void drop_last_row(struct flame_layout *layout)
{
    uint32_t row = layout->boxes.items[layout->boxes.count - 1].row;

    while (layout->boxes.count && layout->boxes.items[layout->boxes.count - 1].row == row)
        layout->boxes.count--;
}

static int compare_boxes(const void *left, const void *right)
{
    return COMPARE(((const struct flame_box *)left)->node, ((const struct flame_box *)right)->node);
}

int flame_lay_out(struct flame_layout *layout, const struct call_tree *tree, node_width *width,
                  const void *context)
{
    struct placing placing = {.layout = layout, .tree = tree, .width = width, .context = context};
    size_t wide_enough = 0;
    int result = -E2BIG;

    for (size_t i = 0; result == -E2BIG && i < ARRAY_COUNT(smallest_shares); i++) {
        layout->smallest_share = smallest_shares[i];
        result = place_rows(&placing);
    }
    if (result == -ENOMEM)
        return result;
    if (result)
        drop_last_row(layout);
    for (uint32_t node = 0; node < tree->nodes.count; node++) {
        double share = width(context, node);

        wide_enough += share >= layout->smallest_share;
        layout->too_narrow += share > 0 && share < layout->smallest_share;
    }
    layout->too_high = wide_enough - layout->boxes.count;
    vec_sort(&layout->boxes, compare_boxes);
    return 0;
}

const struct flame_box *flame_box_of(const struct flame_layout *layout, uint32_t node)
{
    struct flame_box key = {.node = node};

    return layout->boxes.count
               ? bsearch(&key, layout->boxes.items, layout->boxes.count, sizeof(key), compare_boxes)
               : NULL;
}
