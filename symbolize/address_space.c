/*
 * The mappings form a treap: a search tree by address that is also a heap by a random priority,
 * which keeps it shallow in whatever order they come. Spaces share subtrees. A node with more than
 * one user never changes, so a change first copies the nodes on its way.
 */
#include "symbolize/address_space.h"

#include "internal/hash.h"

/* Of more replaced mappings than this, one is taken to be another module's. */
#define MAX_COMPARED_MAPPINGS 16

struct mapping_node {
    struct mapping mapping;
    struct mapping_node *left, *right;
    uint32_t users; /* the nodes and spaces that point to it */
    uint32_t count; /* of its subtree */
    uint32_t priority;
    uint8_t lacks; /* a bit for each class that its subtree was searched for in vain */
};

static uint32_t count_of(const struct mapping_node *node)
{
    return node ? node->count : 0;
}

static struct mapping_node *hold(struct mapping_node *node)
{
    if (node)
        node->users++;
    return node;
}

static void release(struct mapping_node *node)
{
    if (!node || --node->users)
        return;
    release(node->left);
    release(node->right);
    free(node);
}

/* The node's own address goes into its priority, so that no input can choose the tree's shape. */
static struct mapping_node *new_node(const struct mapping *mapping)
{
    struct mapping_node *node = malloc(sizeof(*node));

    if (node)
        *node = (struct mapping_node){
            *mapping, .users = 1, .count = 1,
            .priority = (uint32_t)hash_mix(hash_mix(0, (uintptr_t)node), mapping->start)};
    return node;
}

/* Makes the nodes on the way to `address` the space's own. Returns 0 or -ENOMEM. */
static int unshare_path(struct address_space *space, uint64_t address)
{
    for (struct mapping_node **link = &space->root; *link;
         link = (*link)->mapping.start < address ? &(*link)->right : &(*link)->left) {
        if ((*link)->users == 1)
            continue;

        struct mapping_node *copy = malloc(sizeof(*copy));
        if (!copy)
            return -ENOMEM;
        *copy = **link;
        copy->users = 1;
        hold(copy->left);
        hold(copy->right);
        (*link)->users--;
        *link = copy;
    }
    return 0;
}

static struct mapping_node *note_change(struct mapping_node *node)
{
    node->count = count_of(node->left) + 1 + count_of(node->right);
    node->lacks = 0;
    return node;
}

/* Parts a tree at `address`, and ends there a mapping that crosses it. That path is unshared. */
static void split(struct mapping_node *node, uint64_t address, struct mapping_node **below,
                  struct mapping_node **above)
{
    if (!node) {
        *below = *above = NULL;
        return;
    }
    if (node->mapping.start < address) {
        if (node->mapping.end > address)
            node->mapping.end = address;
        *below = node;
        split(node->right, address, &node->right, above);
    } else {
        *above = node;
        split(node->left, address, below, &node->left);
    }
    note_change(node);
}

/* The edges that face each other are unshared, as those of a split are. */
static struct mapping_node *join(struct mapping_node *below, struct mapping_node *above)
{
    if (!below || !above)
        return below ? below : above;
    if (below->priority > above->priority) {
        below->right = join(below->right, above);
        return note_change(below);
    }
    above->left = join(below, above->left);
    return note_change(above);
}

static bool has_other_module(const struct mapping_node *node, const struct module *module)
{
    return node && (node->count > MAX_COMPARED_MAPPINGS || node->mapping.module != module ||
                    has_other_module(node->left, module) || has_other_module(node->right, module));
}

int address_space_map(struct address_space *space, const struct mapping *mapping)
{
    if (mapping->end <= mapping->start)
        return 0;
    if (unshare_path(space, mapping->start) || unshare_path(space, mapping->end))
        return -ENOMEM;

    const struct mapping *first = address_space_find(space, mapping->start);
    const struct mapping *last = address_space_find(space, mapping->end - 1);
    bool has_tail = last && last->end > mapping->end;
    struct mapping_node *node = new_node(mapping);
    struct mapping_node *tail =
        has_tail ? new_node(&(struct mapping){mapping->end, last->end,
                                              last->file_offset + (mapping->end - last->start),
                                              last->module})
                 : NULL;
    if (!node || (has_tail && !tail)) {
        free(node);
        free(tail);
        return -ENOMEM;
    }

    struct mapping_node *below, *replaced, *above;
    space->has_lost_module |= first && first->module != mapping->module;
    split(space->root, mapping->start, &below, &above);
    split(above, mapping->end, &replaced, &above);
    space->has_lost_module |= has_other_module(replaced, mapping->module);
    release(replaced);
    space->root = join(join(below, node), join(tail, above));
    return 0;
}

void address_space_share(struct address_space *space, const struct address_space *original)
{
    struct mapping_node *root = hold(original->root);

    release(space->root);
    space->root = root;
}

size_t address_space_count(const struct address_space *space)
{
    return count_of(space->root);
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
    const struct mapping_node *node = space->root;

    while (node && address - node->mapping.start >= node->mapping.end - node->mapping.start)
        node = address < node->mapping.start ? node->left : node->right;
    return node ? &node->mapping : NULL;
}

static bool is_of_class(struct module *module, enum mapping_class class)
{
    switch (class) {
    case MAPPING_OF_ELF:
        return module_has_image(module);
    case MAPPING_OF_PROGRAM:
        return module_has_image(module) && module_kind(module) == MODULE_PROGRAM;
    case MAPPING_OF_RUNTIME:
        return module_runtime(module) != RUNTIME_NONE;
    case MAPPING_OF_JIT:
        return module_jit(module);
    default:
        return true;
    }
}

/* A module never changes its classes, so `lacks` is right for every space that shares the node. */
static const struct mapping *next_in(struct mapping_node *node, uint64_t from,
                                     enum mapping_class class)
{
    if (!node || node->lacks & 1 << class)
        return NULL;
    if (node->mapping.end <= from)
        return next_in(node->right, from, class);

    const struct mapping *found = next_in(node->left, from, class);
    if (!found)
        found = is_of_class(node->mapping.module, class) ? &node->mapping
                                                         : next_in(node->right, 0, class);
    if (!found && !from)
        node->lacks |= 1 << class;
    return found;
}

const struct mapping *address_space_next(const struct address_space *space, uint64_t address,
                                         enum mapping_class class)
{
    return next_in(space->root, address, class);
}

void address_space_free(struct address_space *space)
{
    release(space->root);
    space->root = NULL;
}
