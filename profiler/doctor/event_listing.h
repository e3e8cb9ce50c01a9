/* Every event that has a name here, and whether it really opens. */
#ifndef PMC_DOCTOR_EVENT_LISTING_H
#define PMC_DOCTOR_EVENT_LISTING_H

#include <stdbool.h>

#include "internal/error.h"
#include "internal/vec.h"

/* In the order in which they are listed. */
enum event_kind {
    KIND_HARDWARE,
    KIND_CACHE,
    KIND_SOFTWARE,
    KIND_PMU,
    KIND_MODEL,
    KIND_TRACEPOINT,
    KIND_COUNT,
};

struct listed_event {
    enum event_kind kind;
    char *name;
    char *description;
    bool opens;
    char *reason; /* why it does not open, or else a caveat, or "" */
};

struct event_listing {
    VEC(struct listed_event) entries;
};

const char *event_kind_name(enum event_kind kind);

/* A shell pattern, or else a part of the name, in any letter case. NULL matches everything. */
bool event_listing_matches(const char *pattern, const char *name);

/* Tries the events whose name, alias or kind matches. Returns 0 or -ENOMEM. */
int event_listing_take(const char *pattern, struct event_listing *listed);

void event_listing_free(struct event_listing *listed);

#endif
