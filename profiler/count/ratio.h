/* Figures derived from two counts: instructions per cycle, miss rates, CPUs used. */
#ifndef PMC_COUNT_RATIO_H
#define PMC_COUNT_RATIO_H

#include "profiler/event/event.h"

#define RATIO_OF_ELAPSED SIZE_MAX

/* The figure is factor x the event's value / the base's value. */
struct ratio {
    size_t base; /* an index into the list, or RATIO_OF_ELAPSED for the nanoseconds measured */
    double factor;
    const char *unit;
};

/* False when the event has no such figure, or the list lacks a base that covers the same modes. */
bool ratio_find(const struct event_list *list, const struct event *event, struct ratio *ratio);

#endif
