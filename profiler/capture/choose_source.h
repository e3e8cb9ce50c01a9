/* Picks the way of sampling that the options ask for and the machine allows. */
#ifndef PMC_CAPTURE_CHOOSE_SOURCE_H
#define PMC_CAPTURE_CHOOSE_SOURCE_H

#include "profiler/resolve/python/reader.h"
#include "profiler/source/sampler_options.h"
#include "profiler/source/source.h"
#include "profiler/target/target.h"

/*
 * Borrows the target. `queue_bytes` caps the records that wait for the reader. It also makes the
 * readers of Python frames that suit the source; free those even after a failure.
 */
int choose_source(struct sampler_options options, struct target *target, size_t queue_bytes,
                  struct source **source, struct python_readers *readers, struct error *error);

#endif
