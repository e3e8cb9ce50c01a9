/* Model-specific names: a source as in lookup.h. A build without libpfm4 knows none. */
#ifndef PMC_EVENT_LIBPFM_H
#define PMC_EVENT_LIBPFM_H

#include "profiler/event/event.h"

int libpfm_lookup(struct event_list *list, const char *name, struct event *event,
                  struct error *error);

/* Appends the names, and as many descriptions. Returns 0 or -ENOMEM. */
int libpfm_names(struct names *names, struct names *descriptions);

#endif
