#include "profiler/analysis/call_tree.h"

#include "internal/map.h"
#include "profiler/model/text.h"

/* Leaves name, module and file in the scratch buffer, each with its terminator. */
static void pack_text(struct buffer *scratch, const struct tree_frame *frame)
{
    const char *parts[] = {frame->name, frame->module, frame->file};

    scratch->size = 0;
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++) {
        text_append_plain(scratch, parts[i] ? parts[i] : "");
        buffer_uint(scratch, 0, 1);
    }
}

static void point_at_text(struct tree_frame *frame, const char *packed)
{
    frame->name = packed;
    frame->module = frame->name + strlen(frame->name) + 1;
    frame->file = frame->module + strlen(frame->module) + 1;
}

static int compare_frames(const struct tree_frame *a, const struct tree_frame *b)
{
    int order = strcmp(a->name, b->name);

    if (!order)
        order = strcmp(a->module, b->module);
    if (!order)
        order = strcmp(a->file, b->file);
    if (!order)
        order = COMPARE(a->group, b->group);
    return order ? order : COMPARE(a->role, b->role);
}

uint32_t call_tree_frame(struct call_tree *tree, const struct tree_frame *frame)
{
    struct tree_frame plain = *frame;

    pack_text(&tree->scratch, frame);
    if (tree->scratch.failed)
        return NO_ID;
    point_at_text(&plain, (const char *)tree->scratch.bytes);

    uint64_t hash = hash_mix(hash_bytes(tree->scratch.bytes, tree->scratch.size), frame->group);
    struct hash_probe probe = hash_probe(hash);
    for (uint32_t id; (id = hash_index_next(&tree->frame_index, &probe)) != NO_ID;) {
        if (compare_frames(&tree->frames.items[id], &plain) == 0) {
            tree->frames.items[id].always_inlined &= frame->always_inlined;
            return id;
        }
    }

    char *copy = malloc(tree->scratch.size);
    if (!copy)
        return NO_ID;
    point_at_text(&plain, memcpy(copy, tree->scratch.bytes, tree->scratch.size));

    uint32_t id = ADD_INDEXED(&tree->frames, &tree->frame_index, hash, plain);
    if (id == NO_ID)
        free(copy);
    return id;
}

uint32_t call_tree_node(struct call_tree *tree, uint32_t parent, uint32_t frame)
{
    uint64_t hash = hash_mix(parent, frame);
    struct hash_probe probe = hash_probe(hash);

    if (frame == NO_ID)
        return NO_ID;
    for (uint32_t id; (id = hash_index_next(&tree->node_index, &probe)) != NO_ID;)
        if (tree->nodes.items[id].parent == parent && tree->nodes.items[id].frame == frame)
            return id;
    return ADD_INDEXED(&tree->nodes, &tree->node_index, hash,
                       (struct tree_node){.parent = parent, .frame = frame});
}

static int compare_siblings(const void *left, const void *right, void *tree)
{
    return compare_frames(call_tree_frame_of(tree, *(const uint32_t *)left),
                          call_tree_frame_of(tree, *(const uint32_t *)right));
}

/* `order` has room for every node. */
static void sort_siblings(struct call_tree *tree, uint32_t *first, uint32_t *order)
{
    struct tree_node *nodes = tree->nodes.items;
    size_t count = 0;

    for (uint32_t id = *first; id != NO_ID; id = nodes[id].next_sibling)
        order[count++] = id;
    if (count < 2)
        return;
    qsort_r(order, count, sizeof(*order), compare_siblings, tree);
    for (*first = NO_ID; count--; *first = order[count])
        nodes[order[count]].next_sibling = *first;
}

static int link_siblings(struct call_tree *tree)
{
    struct tree_node *nodes = tree->nodes.items;
    uint32_t *order = calloc(tree->nodes.count + 1, sizeof(*order));

    if (!order)
        return -ENOMEM;
    tree->first_root = NO_ID;
    for (uint32_t id = 0; id < tree->nodes.count; id++) {
        uint32_t parent = nodes[id].parent;
        uint32_t *first = parent == NO_ID ? &tree->first_root : &nodes[parent].first_child;

        nodes[id].first_child = NO_ID;
        nodes[id].next_sibling = *first;
        *first = id;
    }
    sort_siblings(tree, &tree->first_root, order);
    for (uint32_t id = 0; id < tree->nodes.count; id++)
        sort_siblings(tree, &nodes[id].first_child, order);
    free(order);
    return 0;
}

/* Depth first without recursion, since a stack may be very deep. */
static int mark_recursion(struct call_tree *tree)
{
    struct tree_node *nodes = tree->nodes.items;
    uint32_t *on_path = calloc(tree->frames.count + 1, sizeof(*on_path));

    if (!on_path)
        return -ENOMEM;
    for (uint32_t id = tree->first_root; id != NO_ID;) {
        uint32_t next = nodes[id].first_child;

        nodes[id].is_recursive = on_path[nodes[id].frame]++ > 0;
        for (; next == NO_ID && id != NO_ID; id = nodes[id].parent) {
            on_path[nodes[id].frame]--;
            next = nodes[id].next_sibling;
        }
        id = next;
    }
    free(on_path);
    return 0;
}

int call_tree_link(struct call_tree *tree)
{
    return link_siblings(tree) ? -ENOMEM : mark_recursion(tree);
}

static int merge_frames(struct call_tree *tree, const struct call_tree *other,
                        frame_renamer *rename, void *context, uint32_t *frames)
{
    for (size_t i = 0; i < other->frames.count; i++) {
        struct tree_frame frame = other->frames.items[i];

        rename(&frame, context);
        frames[i] = call_tree_frame(tree, &frame);
        if (frames[i] == NO_ID)
            return -ENOMEM;
    }
    return 0;
}

uint32_t *call_tree_merge(struct call_tree *tree, const struct call_tree *other,
                          frame_renamer *rename, void *context)
{
    uint32_t *frames = calloc(other->frames.count + 1, sizeof(*frames));
    uint32_t *nodes = calloc(other->nodes.count + 1, sizeof(*nodes));
    bool failed = !frames || !nodes || merge_frames(tree, other, rename, context, frames);

    for (size_t i = 0; !failed && i < other->nodes.count; i++) {
        const struct tree_node *node = &other->nodes.items[i];

        nodes[i] = call_tree_node(tree, node->parent == NO_ID ? NO_ID : nodes[node->parent],
                                  frames[node->frame]);
        failed = nodes[i] == NO_ID;
    }
    free(frames);
    if (!failed)
        return nodes;
    free(nodes);
    return NULL;
}

void call_tree_free(struct call_tree *tree)
{
    vec_for_each(frame, &tree->frames)
        free((char *)frame->name);
    vec_free(&tree->frames);
    vec_free(&tree->nodes);
    hash_index_free(&tree->frame_index);
    hash_index_free(&tree->node_index);
    buffer_free(&tree->scratch);
}

void call_tree_sum_nodes(const struct call_tree *tree, struct tree_cost *by_node)
{
    for (size_t id = tree->nodes.count; id-- > 0;) {
        uint32_t parent = tree->nodes.items[id].parent;

        cost_add(&by_node[id].total, &by_node[id].self);
        if (parent != NO_ID)
            cost_add(&by_node[parent].total, &by_node[id].total);
    }
}

uint32_t call_tree_waiter(const struct call_tree *tree, uint32_t marker)
{
    uint32_t innermost = tree->nodes.items[marker].parent;

    if (call_tree_frame_of(tree, marker)->role != ROLE_PREEMPTED)
        return innermost;
    for (uint32_t node = innermost; call_tree_frame_of(tree, node)->role == ROLE_CODE;
         node = tree->nodes.items[node].parent)
        if (call_tree_frame_of(tree, node)->kind != MODULE_KERNEL)
            return node;
    return innermost;
}

struct tree_cost *call_tree_sum_frames(const struct call_tree *tree,
                                       const struct tree_cost *by_node)
{
    struct tree_cost *by_frame = calloc(tree->frames.count + 1, sizeof(*by_frame));

    for (uint32_t id = 0; by_frame && id < tree->nodes.count; id++) {
        const struct tree_node *node = &tree->nodes.items[id];
        enum frame_role role = tree->frames.items[node->frame].role;

        cost_add(&by_frame[node->frame].self,
                 role == ROLE_ROOT ? &by_node[id].total : &by_node[id].self);
        if (role == ROLE_BLOCKED || role == ROLE_PREEMPTED)
            cost_add(&by_frame[tree->nodes.items[call_tree_waiter(tree, id)].frame].self,
                     &by_node[id].self);
        if (!node->is_recursive)
            cost_add(&by_frame[node->frame].total, &by_node[id].total);
    }
    return by_frame;
}
