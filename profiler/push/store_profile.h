/* One event as a gzipped pprof that fits Pyroscope's default limits. */
#ifndef PMC_PUSH_STORE_PROFILE_H
#define PMC_PUSH_STORE_PROFILE_H

#include "profiler/analysis/view.h"

#define STORE_MAX_STACKS 16000
#define STORE_MAX_DEPTH 1000
/* Uncompressed. The store takes 4 MiB, but its rate limit never admits over 2 MiB at once. */
#define STORE_MAX_BYTES 2000000

#define MARKER_PRUNED "[pruned]"

struct store_profile {
    char *bytes; /* for the caller to free */
    size_t size;
    uint64_t pruned_weight; /* of stacks whose innermost calls became MARKER_PRUNED */
    uint64_t cut_weight;    /* of stacks whose outermost calls became MARKER_TRUNCATED */
};

/* The weights always add up to the event's total. The profile must keep threads. 0 or -ENOMEM. */
int store_profile_encode(const struct view *view, size_t event, struct store_profile *profile);

#endif
