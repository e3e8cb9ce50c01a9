/*
 * Shows that an event really works: an event may open and then never count, or never interrupt.
 *
 * Each probe runs a busy loop on the calling thread, for about a millisecond where all is well. To
 * reach a PMU that only some CPUs have, it moves the thread there, and restores its affinity after.
 */
#ifndef PMC_PERF_PROBE_H
#define PMC_PERF_PROBE_H

#include "profiler/perf/diagnosis.h"

/* On each PMU that has the event. Fails with the reason why it did not move. */
int probe_counting(const char *event, uint64_t *count, struct error *error);

/* The same for samples. -ENODATA means that it never counted, -NO_INTERRUPT that it did. */
int probe_sampling(const char *event, struct error *error);

/* How fast a counter of cycles runs, in cycles a second; 0 when that cannot be measured. */
uint64_t probe_cycle_rate(const struct event_part *part);

#endif
