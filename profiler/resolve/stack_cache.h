/*
 * Turns frames into a stack of the catalog. Finding a frame's location and then its node takes four
 * reads of large tables, each waiting for the last, so the answers for recent frames are kept.
 */
#ifndef PMC_RESOLVE_STACK_CACHE_H
#define PMC_RESOLVE_STACK_CACHE_H

#include "profiler/resolve/namer.h"
#include "profiler/resolve/python/python.h"

/* A zeroed one is empty. */
struct stack_cache {
    struct cached_node *nodes;  /* by a hash of the path to them; a new one replaces an old */
    VEC(struct path_step) path; /* the last stack, outermost first */
    uint32_t epoch;             /* the catalog's, to which both belong */
};

/*
 * `frames` is innermost first and not empty. `python` may be NULL. NO_ID when memory runs out.
 */
uint32_t stack_cache_enter(struct stack_cache *cache, struct catalog *catalog, struct namer *namer,
                           struct python *python, struct frame_run frames);

/* Empties it. Do so before it is used with another catalog, or after a module was freed. */
void stack_cache_free(struct stack_cache *cache);

#endif
