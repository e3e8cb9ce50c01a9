/*
 * Adds waits that are read from /proc to the records of another source. If that source has an exact
 * off-cpu event, these are only the waits that began before sampling did. If it has none, this
 * source adds one, and samples every wait.
 */
#ifndef PMC_SOURCE_WAITS_WAIT_SOURCE_H
#define PMC_SOURCE_WAITS_WAIT_SOURCE_H

#include "profiler/source/sampler_options.h"
#include "profiler/source/source.h"
#include "profiler/target/target.h"

/* Replaces `*source` with one that owns it. On failure it is freed. Borrows the target. */
int wait_source_wrap(const struct sampler_options *options, const struct target *target,
                     size_t queue_bytes, struct source **source, struct error *error);

#endif
