/* A recording of the whole system also samples CPUs that have nothing to do. */
#ifndef PMC_ANALYSIS_IDLE_H
#define PMC_ANALYSIS_IDLE_H

#include "profiler/model/catalog.h"
#include "profiler/model/sink.h"

/* Taken in the kernel's idle task, and not in an interrupt that this was serving. */
bool sample_is_idle(const struct catalog *catalog, const struct sample *sample);

#endif
