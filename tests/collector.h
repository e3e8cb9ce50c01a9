/* A sink that keeps every sample. */
#ifndef PMC_TESTS_COLLECTOR_H
#define PMC_TESTS_COLLECTOR_H

#include "internal/vec.h"
#include "profiler/model/sink.h"

struct collector {
    struct sink sink;
    VEC(struct sample) samples; /* the owner frees them */
};

static inline int collect(struct sink *sink, const struct sample *sample, struct error *error)
{
    return vec_push(&((struct collector *)sink)->samples, *sample) ? error_no_memory(error) : 0;
}

static inline struct collector collector_new(void)
{
    return (struct collector){.sink = {.add_sample = collect}};
}

#endif
