/* A sorted index of address ranges, which may nest or overlap. A zeroed one is empty. */
#ifndef PMC_SYMBOLIZE_ELF_SPANS_H
#define PMC_SYMBOLIZE_ELF_SPANS_H

#include "internal/vec.h"

struct span {
    uint64_t start;
    uint32_t size;
    uint32_t id;    /* the caller's */
    uint64_t reach; /* the highest end of this span and all before it */
};

struct spans {
    VEC(struct span) all;
};

/* Ignores an empty range, and one of 4 GiB or more. Returns 0 or -ENOMEM. */
int spans_add(struct spans *spans, uint64_t start, uint64_t size, uint32_t id);

/* Call it between adding and finding. Equal starts keep their order. Returns 0 or -ENOMEM. */
int spans_sort(struct spans *spans);

/* Of the spans that hold `address`, the one that starts last. NULL when there is none. */
const struct span *spans_find(const struct spans *spans, uint64_t address);

/* The highest end among the spans that start at or before `address`, or 0. */
uint64_t spans_reach(const struct spans *spans, uint64_t address);

static inline uint64_t span_end(const struct span *span)
{
    return span->start + span->size;
}

static inline void spans_free(struct spans *spans)
{
    vec_free(&spans->all);
}

#endif
