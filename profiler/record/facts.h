/* Describes a live recording: what was run, where and when. */
#ifndef PMC_RECORD_FACTS_H
#define PMC_RECORD_FACTS_H

#include "profiler/event/target.h"
#include "profiler/model/catalog.h"

/* Returns 0 or -ENOMEM. */
int facts_describe(struct catalog *catalog, const struct target_spec *spec);

#endif
