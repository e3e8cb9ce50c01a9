/* Describes a live recording: what was run, where and when. */
#ifndef PMC_CAPTURE_FACTS_H
#define PMC_CAPTURE_FACTS_H

#include "profiler/model/catalog.h"
#include "profiler/target/target.h"

/* Returns 0 or -ENOMEM. */
int facts_describe(struct catalog *catalog, const struct target_spec *spec);

#endif
