/* Describes a live recording: what was run, where and when. */
#ifndef PMC_CAPTURE_FACTS_H
#define PMC_CAPTURE_FACTS_H

#include "profiler/model/catalog.h"
#include "profiler/source/source.h"
#include "profiler/target/target.h"

/* `start_time` is of monotonic_ns, or 0 while it is not known. All return 0 or -ENOMEM. */
int facts_describe(struct catalog *catalog, const struct target_spec *spec, uint64_t start_time);

/* The same, with the source's events, its setup and its fallbacks. */
int facts_describe_source(struct catalog *catalog, const struct source *source,
                          const struct target_spec *spec, uint64_t start_time);

/* Only where its time 0 lies: on the wall clock, and in this process's run. */
int facts_describe_start(struct catalog *catalog, uint64_t start_time);

#endif
