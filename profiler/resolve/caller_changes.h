/*
 * How often one thread's deep frames have passed from one caller to another. The readings on both
 * sides of a sample can agree and still be wrong, if another caller came and went between them. So
 * once callers are seen to change, a join stands only if no caller has stayed for less time than
 * passed between those readings.
 */
#ifndef PMC_RESOLVE_CALLER_CHANGES_H
#define PMC_RESOLVE_CALLER_CHANGES_H

#include "internal/clock.h"
#include "symbolize/unwind/stack.h"

#define CALLER_CHANGES_KEPT_FOR (2 * NS_PER_SECOND)

/* A zeroed one has seen none. */
struct caller_changes {
    uint64_t latest;        /* when the latest change was over */
    uint64_t latest_start;  /* when the callers that it ended were last seen */
    uint64_t shortest_stay; /* between two changes; UINT64_MAX after only one */
    uint64_t shortest_stay_ended;
};

/* Returns whether the change is a new one: several samples can see the same. */
static inline bool caller_changes_note(struct caller_changes *changes, struct change_window change)
{
    if (change.end <= changes->latest)
        return false;
    /* The old callers have not been seen since, so a later reading shows the same change again. */
    if (change.start && change.start <= changes->latest_start) {
        changes->latest = change.end;
        return false;
    }

    uint64_t stay = !changes->latest                 ? UINT64_MAX
                    : change.start > changes->latest ? change.start - changes->latest
                                                     : 0;
    if (!changes->latest || stay <= changes->shortest_stay ||
        change.end > changes->shortest_stay_ended + CALLER_CHANGES_KEPT_FOR) {
        changes->shortest_stay = stay;
        changes->shortest_stay_ended = change.end;
    }
    changes->latest = change.end;
    changes->latest_start = change.start;
    return true;
}

/* Whether a join stands whose callers went unseen for that long around `time`. */
static inline bool caller_changes_allow(const struct caller_changes *changes, uint64_t time,
                                        uint64_t unseen_for)
{
    return !changes->latest || time > changes->latest + CALLER_CHANGES_KEPT_FOR ||
           unseen_for < changes->shortest_stay;
}

#endif
