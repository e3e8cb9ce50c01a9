/* Sizes and maps a sampler's rings, and chooses the stack copy that they can afford. */
#ifndef PMC_SOURCE_RINGS_SAMPLE_RINGS_H
#define PMC_SOURCE_RINGS_SAMPLE_RINGS_H

#include "profiler/perf/side_ring.h"
#include "profiler/source/sampler_options.h"

/* A zeroed one is empty. */
struct sample_rings {
    VEC(struct side_ring) list; /* for each CPU in turn: samples, then tracking */
    uint32_t stack_bytes;       /* 0 unless stacks are copied */
};

/* `rate` is the number of samples a second to expect on a busy CPU. */
int sample_rings_open(struct sample_rings *rings, const struct sampler_options *options,
                      const struct cpus *cpus, uint64_t rate, struct notices *notices,
                      struct error *error);

/* Whether a stack copy can make this kernel log a warning. Where that would be fatal, the copy is
 * cut. */
bool sample_rings_may_warn(void);

void sample_rings_close(struct sample_rings *rings);

#endif
