/* Picks the way of sampling that the options ask for and the machine allows. */
#ifndef PMC_CAPTURE_CHOOSE_SOURCE_H
#define PMC_CAPTURE_CHOOSE_SOURCE_H

#include "profiler/source/sampler_options.h"
#include "profiler/source/source.h"
#include "profiler/target/target.h"

/* Borrows the target. `queue_bytes` caps the records that wait for the reader. */
int choose_source(const struct sampler_options *options, struct target *target, size_t queue_bytes,
                  struct source **source, struct error *error);

#endif
