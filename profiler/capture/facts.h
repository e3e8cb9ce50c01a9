/* Describes a live recording: what was run, where and when. */
#ifndef PMC_CAPTURE_FACTS_H
#define PMC_CAPTURE_FACTS_H

#include "profiler/model/catalog.h"
#include "profiler/target/target.h"

/* `start_time` is of monotonic_ns. Both return 0 or -ENOMEM. */
int facts_describe(struct catalog *catalog, const struct target_spec *spec, uint64_t start_time);

/* Only the time of day at which it started. */
int facts_describe_start(struct catalog *catalog, uint64_t start_time);

#endif
