/* Enters a perf.data file's events into the catalog, and keeps the account of their losses. */
#ifndef PMC_SOURCE_PERF_DATA_EVENTS_H
#define PMC_SOURCE_PERF_DATA_EVENTS_H

#include "profiler/model/catalog.h"
#include "profiler/source/perf_data/header.h"

struct perf_entered_event {
    uint32_t catalog_event;
    uint64_t announced_lost; /* in records, as the recording went on */
    uint64_t total_lost;     /* as perf read it from the counter at the end */
};

struct perf_events {
    const struct perf_header *header;
    struct catalog *catalog;
    VEC(struct perf_entered_event) entered;
};

/*
 * Enters the events that are new. A pipe names its events only after it has declared them, so
 * call this as late as possible. Returns 0 or -ENOMEM.
 */
int perf_events_enter(struct perf_events *events);

/* For a RECORD_LOST, once the events are entered. */
void perf_events_note_loss(struct perf_events *events, const struct record *record);

/* Adds the losses to the catalog, and gives those that were of mappings and names instead. */
uint64_t perf_events_settle_losses(struct perf_events *events);

void perf_events_destroy(struct perf_events *events);

#endif
