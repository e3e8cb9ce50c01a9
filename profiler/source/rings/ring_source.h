/* The source that samples with perf events, and reads their records from mmap rings. */
#ifndef PMC_SOURCE_RINGS_RING_SOURCE_H
#define PMC_SOURCE_RINGS_RING_SOURCE_H

#include "profiler/source/sampler_options.h"
#include "profiler/source/source.h"
#include "profiler/target/target.h"

/* Borrows the target. `queue_bytes` bounds the records that wait for the reader. */
int ring_source_open(const struct sampler_options *options, struct target *target,
                     size_t queue_bytes, struct source **source, struct error *error);

#endif
