/* The thin layer between the ARMv7 tables and perf_event_attr. */
#ifndef PMC_EVENT_ARM_LOOKUP_H
#define PMC_EVENT_ARM_LOOKUP_H

#include "profiler/event/event.h"

/*
 * A source of names, as in lookup.h, for one core PMU or with NULL for each.
 * It knows none unless a core has a table.
 */
int arm_lookup(struct event_list *list, const struct pmu *pmu, const char *name,
               struct event *event, struct error *error);

/* The last source of names: it knows every name in the tables, as one that this machine lacks. */
int arm_lookup_foreign(const struct event_list *list, const char *name, struct event *event);

/*
 * Checks a finished event against each core, however it was spelled. It drops the parts that
 * would read 0 for ever, refuses the event if none is left, and warns of what cannot be checked.
 * Returns 0 or -ENOMEM.
 */
int arm_review(struct event_list *list, struct event *event);

#endif
