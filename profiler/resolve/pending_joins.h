/*
 * Holds back joined samples for a second. If their thread's callers then turn out to change
 * faster than its stack is read, they are passed on truncated.
 */
#ifndef PMC_RESOLVE_PENDING_JOINS_H
#define PMC_RESOLVE_PENDING_JOINS_H

#include "profiler/model/catalog.h"
#include "profiler/model/sink.h"
#include "profiler/resolve/caller_changes.h"

struct pending_join {
    struct sample sample; /* with its joined stack, which is of the catalog's current epoch */
    uint64_t unseen_for;

    /* What the sample is without the join. */
    uint32_t own_frames;
    uint8_t own_end, own_methods;
    bool is_refuted;
};

/* A zeroed one is empty. */
struct pending_joins {
    VEC(struct pending_join) queue; /* oldest first */
    size_t passed;                  /* so many at its start are done with */
};

/* Returns 0 or -ENOMEM. */
int pending_joins_add(struct pending_joins *pending, const struct pending_join *join);

/* Judges a thread's joins again, after a change of its callers. */
void pending_joins_review(struct pending_joins *pending, uint32_t thread,
                          const struct caller_changes *changes);

/* Passes on those that have waited long enough by `time`; all, for UINT64_MAX. */
int pending_joins_expire(struct pending_joins *pending, uint64_t time, struct catalog *catalog,
                         struct sink *sink, struct error *error);

void pending_joins_free(struct pending_joins *pending);

#endif
