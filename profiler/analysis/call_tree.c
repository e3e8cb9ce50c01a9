#include "profiler/analysis/call_tree.h"

#include "internal/map.h"
#include "profiler/model/text.h"

#define MAX_FRAME_ID 0x7fffffffU
/* More calls than a kernel's stack of 16 KB has room for. */
#define DEEPEST_KERNEL_STACK 2048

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

static uint32_t add_first_child(struct call_tree *tree, struct tree_node node)
{
    if (vec_push(&tree->nodes, node))
        return NO_ID;
    return tree->nodes.items[node.parent].first_child = (uint32_t)tree->nodes.count - 1;
}

/* Most nodes have one child. So the first is found through its parent, and only others by index. */
uint32_t call_tree_node(struct call_tree *tree, uint32_t parent, uint32_t frame)
{
    if (frame > MAX_FRAME_ID)
        return NO_ID;

    struct tree_node node = {.parent = parent, .frame = frame & MAX_FRAME_ID, .first_child = NO_ID};
    if (parent < tree->nodes.count) {
        uint32_t first = tree->nodes.items[parent].first_child;

        if (first == NO_ID)
            return add_first_child(tree, node);
        if (tree->nodes.items[first].frame == frame)
            return first;
    }

    uint64_t hash = hash_mix(parent, frame);
    struct hash_probe probe = hash_probe(hash);
    for (uint32_t id; (id = hash_index_next(&tree->node_index, &probe)) != NO_ID;)
        if (tree->nodes.items[id].parent == parent && tree->nodes.items[id].frame == frame)
            return id;
    return ADD_INDEXED(&tree->nodes, &tree->node_index, hash, node);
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
    hash_index_free(&tree->node_index);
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

void call_tree_add_callees(const struct call_tree *tree, uint64_t *by_node)
{
    for (size_t id = tree->nodes.count; id--;)
        if (tree->nodes.items[id].parent != NO_ID)
            by_node[tree->nodes.items[id].parent] += by_node[id];
}

uint32_t *call_tree_innermost(const struct call_tree *tree,
                              bool (*passes)(const struct tree_frame *frame))
{
    uint32_t *found = calloc(tree->nodes.count + 1, sizeof(*found));

    for (uint32_t id = 0; found && id < tree->nodes.count; id++) {
        uint32_t parent = tree->nodes.items[id].parent;

        if (passes(call_tree_frame_of(tree, id)))
            found[id] = id;
        else
            found[id] = parent == NO_ID ? NO_ID : found[parent];
    }
    return found;
}

uint32_t call_tree_waiter(const struct call_tree *tree, uint32_t marker)
{
    uint32_t innermost = tree->nodes.items[marker].parent;

    if (call_tree_frame_of(tree, marker)->role != ROLE_PREEMPTED)
        return innermost;
    for (uint32_t node = innermost, depth = 0;
         depth < DEEPEST_KERNEL_STACK && call_tree_frame_of(tree, node)->role == ROLE_CODE;
         node = tree->nodes.items[node].parent, depth++)
        if (call_tree_frame_of(tree, node)->kind != MODULE_KERNEL)
            return node;
    return innermost;
}
