/* Chooses the events to sample, and what the kernel is asked for each: its rate and its fields. */
#ifndef PMC_SOURCE_RINGS_SAMPLED_EVENTS_H
#define PMC_SOURCE_RINGS_SAMPLED_EVENTS_H

#include "profiler/perf/counters.h"
#include "profiler/source/sampler_options.h"
#include "profiler/target/target.h"

/*
 * The list holds the events that were asked for, then off-cpu, then tracking, then any presence
 * events. Those are dummies, whose running time is the time that the target spent on their CPU.
 */
struct sampled_events {
    struct event_list list;
    size_t tracking;          /* positions in the list */
    size_t presence;          /* 0 unless some event cannot cover the whole target */
    size_t followed_presence; /* 0 unless some are not inherited; this one is not either */
};

/*
 * Every event is tried, and each fallback adds a notice to the list. A sampled event gets the
 * `period` or the `frequency` that it really has. -ERANGE means that the kernel lowered its limit
 * meanwhile. Free the list also after a failure.
 */
int sampled_events_choose(const struct sampler_options *options, const struct target *target,
                          struct sampled_events *events, struct error *error);

/* It takes no samples of its own, but is read at each sample of its group's first event. */
bool sampled_event_is_read(const struct event_list *list, const struct event *event);

/* How many samples a second to expect on a busy CPU. */
uint64_t sampled_events_rate(const struct sampled_events *events);

#endif
