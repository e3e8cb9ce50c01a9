/* Adds up what the counters of one sampled event read, over its threads and CPUs. */
#ifndef PMC_SOURCE_RINGS_COUNTER_SUMS_H
#define PMC_SOURCE_RINGS_COUNTER_SUMS_H

#include "profiler/source/rings/sampled_events.h"

struct counter_sums {
    /* `enabled` is the time for which the target ran where the event had a counter. */
    struct reading reading;
    /* Both by the presence events: the target's whole time, and that same part of it. */
    uint64_t present, covered;
};

/* `counters` holds all the counters of each thread that it has any of. */
int counter_sums_add(struct counter_sums *sums, const struct sampled_events *events, size_t event,
                     const struct counter *counters, size_t count, struct error *error);

#endif
