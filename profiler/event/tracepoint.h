/* Tracepoints, whose numbers come from tracefs. A source of names, as in lookup.h. */
#ifndef PMC_EVENT_TRACEPOINT_H
#define PMC_EVENT_TRACEPOINT_H

#include "profiler/event/event.h"

/* "subsystem:name". Without a readable tracefs, every such name is known and has a problem. */
int tracepoint_lookup(struct event_list *list, const char *name, struct event *event,
                      struct error *error);

/* Where a field lies in the raw data of "subsystem/name", or a negative errno. */
int tracepoint_field_offset(const char *tracepoint, const char *field);

/* Appends every "subsystem:name". Fails with the reason why there are none. */
int tracepoint_names(struct names *names, struct error *error);

#endif
