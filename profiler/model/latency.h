/*
 * Weighs samples by how much they delayed the whole run: each is divided by the number of threads
 * that were running with it. What ran alone then stands out from what ran in parallel.
 */
#ifndef PMC_MODEL_LATENCY_H
#define PMC_MODEL_LATENCY_H

#include "profiler/model/profile.h"

/* A sink that holds every sample, since those of other threads may come in any order. */
struct latency_sink {
    struct sink sink;
    VEC(struct sample) samples;
};

struct latency_sink latency_sink_make(void);

/* Passes the samples on, weighed. Waits stay as they are. */
int latency_sink_drain(struct latency_sink *sink, struct profile *profile, struct error *error);

void latency_sink_free(struct latency_sink *sink);

#endif
