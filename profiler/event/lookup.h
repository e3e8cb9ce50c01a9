/*
 * From one name, without modifiers, to an event's parts. Each source of names returns 1 when it
 * knows the name, 0 when it does not, or a negative errno.
 */
#ifndef PMC_EVENT_LOOKUP_H
#define PMC_EVENT_LOOKUP_H

#include "profiler/event/event.h"

/* Tries every source. Returns 0, or fails with the nearest name. */
int lookup_name(struct event_list *list, const char *name, struct event *event,
                struct error *error);

/* For "pmu/terms/". Returns 0 or a negative errno. */
int lookup_terms(struct event_list *list, const char *pmu_name, const char *terms,
                 struct event *event, struct error *error);

/* "subsystem:name". Without a readable tracefs, every such name is known and has a problem. */
int tracepoint_lookup(struct event_list *list, const char *name, struct event *event,
                      struct error *error);

/* Appends every "subsystem:name". Fails with the reason why there are none. */
int tracepoint_names(struct names *names, struct error *error);

/* Model-specific names, through libpfm4. A build without it knows none. */
int model_lookup(struct event_list *list, const char *name, struct event *event,
                 struct error *error);

/* Appends the names, and as many descriptions. Returns 0 or -ENOMEM. */
int model_names(struct names *names, struct names *descriptions);

#endif
