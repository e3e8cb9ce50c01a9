/*
 * Tries events before they are opened on a target, which separates what is wrong with an event
 * from what is wrong with the target, and settles every fallback once.
 */
#ifndef PMC_PERF_EVENT_CHECK_H
#define PMC_PERF_EVENT_CHECK_H

#include "profiler/event/event.h"

#define FORMAT_LOST (1U << 4) /* PERF_FORMAT_LOST, from Linux 6.0 */

/*
 * Adjusts each event's attrs until they open, on the caller's thread or else on one of
 * `whole_cpus`. A fallback adds a notice and a caveat; an event that never opens gets a problem.
 * Returns 0 or -ENOMEM.
 */
int event_check_settle(struct event_list *list, const struct cpus *whole_cpus);

#endif
