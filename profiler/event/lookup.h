/*
 * From one name, without modifiers, to an event's parts. Each source of names returns 1 when it
 * knows the name, 0 when it does not, or a negative errno.
 */
#ifndef PMC_EVENT_LOOKUP_H
#define PMC_EVENT_LOOKUP_H

#include "profiler/event/event.h"

#define MODIFIERS_IN_WORDS                                                                        \
    "u (user mode), k (kernel), h (hypervisor), H (host), G (guest), p, pp, ppp or P (precise), " \
    "or S (read the group)"

/* Tries every source. Returns 0, or fails with the nearest name. */
int lookup_name(struct event_list *list, const char *name, struct event *event,
                struct error *error);

/* For "pmu/terms/", or with no terms for an event's name in place of the PMU's. Returns 0 or a
 * negative errno. */
int lookup_terms(struct event_list *list, const char *pmu_name, const char *terms,
                 struct event *event, struct error *error);

#endif
