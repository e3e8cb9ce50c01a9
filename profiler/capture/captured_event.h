/* Turns a source's running totals into those of one recording. */
#ifndef PMC_CAPTURE_CAPTURED_EVENT_H
#define PMC_CAPTURE_CAPTURED_EVENT_H

#include "profiler/resolve/resolver.h"
#include "profiler/source/source.h"

/* One for each of the source's events. */
struct captured_event {
    uint32_t id;                   /* the same in every catalog; NO_ID if it only tracks */
    uint64_t known_loss;           /* how much of the source's total has been accounted for */
    struct source_totals at_start; /* of the current recording */
    struct source_totals at_end;
};

/* The part of `now` that belongs to the current recording. */
struct counter_times captured_event_times(const struct captured_event *event,
                                          const struct counter_times *now);

/*
 * The kernel's LOST records miss a loss at the very end, and name whichever event next wrote to the
 * ring. Where the source has a total for each event, that corrects them.
 */
int captured_event_enter_totals(struct captured_event *event, uint32_t index,
                                struct catalog *catalog, struct resolver *resolver,
                                struct error *error);

#endif
