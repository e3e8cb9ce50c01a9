/*
 * The names of generated code. Few of them are ever sampled, so a large store compresses them in
 * blocks, and keeps a plain copy of those that were asked for. A zeroed one is empty.
 */
#ifndef PMC_SYMBOLIZE_JIT_NAME_STORE_H
#define PMC_SYMBOLIZE_JIT_NAME_STORE_H

#include "internal/buffer.h"
#include "internal/hash.h"

struct name_store {
    VEC(struct name_block *) blocks; /* NULL where a place is free */
    uint32_t first_free;             /* no lower place is free */
    uint32_t open;                   /* the place of the block that takes new names */
    size_t closed_bytes;             /* what the other blocks take */
};

/* The id of a copy, which the caller holds once. NO_ID when memory runs out. */
uint32_t name_store_add(struct name_store *store, const char *name);

/* A block is freed once none of its names is held. */
void name_store_hold(struct name_store *store, uint32_t id);
void name_store_release(struct name_store *store, uint32_t id);

/* Valid until a name is added or released. NULL when memory runs out. */
const char *name_store_text(struct name_store *store, uint32_t id);

void name_store_free(struct name_store *store);

#endif
