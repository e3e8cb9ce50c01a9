/* Shows that an event really works: an event may open and then never count, or never interrupt. */
#ifndef PMC_PERF_PROBE_H
#define PMC_PERF_PROBE_H

#include <stdint.h>

#include "internal/error.h"

/*
 * Each runs a busy loop on the calling thread, for under a millisecond where all is well, and
 * fails with the reason why the event did not move or gave no sample.
 */
int probe_counting(const char *event, uint64_t *count, struct error *error);

/* -ENODATA means that everything opened, and still no sample came. */
int probe_sampling(const char *event, struct error *error);

#endif
