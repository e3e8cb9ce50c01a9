/* Blocked and preempted time by the program's own function that waited, and by kind of wait. */
#ifndef PMC_ANALYSIS_WAIT_PLACES_H
#define PMC_ANALYSIS_WAIT_PLACES_H

#include "profiler/analysis/view.h"

struct wait_place {
    uint32_t function; /* in the catalog */
    const char *kind;  /* "lock", "disk", "network or pipe", "sleep", "child", "preempted", ... */
    struct cost cost;
    uint64_t median, longest; /* nanoseconds, to within 5% */
};

typedef VEC(struct wait_place) wait_places;

/*
 * Fills an empty list, the longest total first. The profile must keep the lengths of waits.
 * Returns 0 or -ENOMEM.
 */
int view_wait_places(const struct view *view, const struct view_event *event, wait_places *places);

#endif
