#include "profiler/resolve/stack_cache.h"

#define CACHED_NODES 16384

struct cached_node {
    struct frame frame; /* without a module in an empty entry */
    uint32_t parent, node;
};

struct path_step {
    struct frame frame;
    uint32_t hash; /* of this frame's address and all its callers' */
    uint32_t node;
};

static bool is_same_frame(struct frame a, struct frame b)
{
    return a.address == b.address && a.module == b.module;
}

/*
 * Makes `frames` the path, and returns how many of its nodes are still those of the last one. The
 * others' places in the cache do not depend on their callers' nodes, so all are fetched at once.
 */
static size_t lay_path(struct stack_cache *cache, struct frame_run stack)
{
    struct path_step *path = cache->path.items;
    const struct frame *outermost = &stack.frames[stack.count - 1];
    size_t limit = cache->path.count < stack.count ? cache->path.count : stack.count;
    size_t shared = 0;

    while (shared < limit && is_same_frame(path[shared].frame, *(outermost - shared)))
        shared++;

    uint32_t hash = shared ? path[shared - 1].hash : 0;
    for (size_t depth = shared; depth < stack.count; depth++) {
        path[depth].frame = *(outermost - depth);
        path[depth].hash = hash = (uint32_t)hash_mix(0, path[depth].frame.address + hash);
        __builtin_prefetch(&cache->nodes[hash % CACHED_NODES]);
    }
    return shared;
}

uint32_t stack_cache_enter(struct stack_cache *cache, struct catalog *catalog, struct namer *namer,
                           struct python *python, struct frame_run stack)
{
    if (cache->epoch != catalog->stack_epoch)
        stack_cache_free(cache);
    cache->epoch = catalog->stack_epoch;
    if (!cache->nodes)
        cache->nodes = calloc(CACHED_NODES, sizeof(*cache->nodes));
    if (!stack.count || !cache->nodes || vec_reserve(&cache->path, stack.count))
        return NO_ID;

    size_t depth = lay_path(cache, stack), lasting = stack.count;
    uint32_t node = depth ? cache->path.items[depth - 1].node : NO_ID;

    cache->path.count = 0;
    for (; depth < stack.count; depth++) {
        struct path_step *step = &cache->path.items[depth];
        struct cached_node *cached = &cache->nodes[step->hash % CACHED_NODES];
        uint32_t parent = node, location;

        if (cached->parent == parent && is_same_frame(cached->frame, step->frame)) {
            step->node = node = cached->node;
            continue;
        }
        if (!python_locate(python, catalog, &step->frame, &location))
            location = namer_locate(namer, step->frame.module, step->frame.address);
        step->node = node = location == NO_ID ? NO_ID : catalog_stack(catalog, parent, location);
        if (node == NO_ID)
            return NO_ID;
        /* A JIT address may hold other code by the next sample. */
        if (module_kind(step->frame.module) != MODULE_JIT)
            *cached = (struct cached_node){step->frame, parent, node};
        else if (depth < lasting)
            lasting = depth;
    }
    cache->path.count = lasting;
    return node;
}

void stack_cache_free(struct stack_cache *cache)
{
    free(cache->nodes);
    cache->nodes = NULL;
    vec_free(&cache->path);
}
