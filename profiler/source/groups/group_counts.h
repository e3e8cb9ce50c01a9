/*
 * Turns a sample that read a group's counters into one sample for each member. A member's period is
 * how much its counter rose since the previous sample of the same thread, or of the same CPU.
 */
#ifndef PMC_SOURCE_GROUPS_GROUP_COUNTS_H
#define PMC_SOURCE_GROUPS_GROUP_COUNTS_H

#include "internal/map.h"
#include "ringbuf/record.h"

struct known_counter {
    uint64_t value; /* at its previous sample */
    uint32_t event;
};

struct counter_owner {
    VEC(struct known_counter) counters;
    struct id_map counter_by_id;
    bool has_exited;
    bool started_elsewhere; /* its counters did not start from 0 under this id */
};

struct group_counts {
    uint32_t (*event_of)(const void *context, uint64_t id); /* NO_ID for an unknown counter */
    const void *context;
    struct id_map owner_by_key;
    VEC(struct counter_owner) owners;
};

static inline struct group_counts group_counts_new(uint32_t (*event_of)(const void *, uint64_t),
                                                   const void *context)
{
    return (struct group_counts){.event_of = event_of, .context = context};
}

/*
 * Makes the sample of the member at `index`; its period is 0 where there is nothing to pass on.
 * With `per_thread`, threads may share a counter's id and still count apart. Returns 0 or -ENOMEM.
 */
int group_counts_member(struct group_counts *counts, const struct record *group, size_t index,
                        bool per_thread, struct record *member);

/* Give it every record that is not a sample, so that it sees threads come and go. */
void group_counts_follow(struct group_counts *counts, const struct record *record);

void group_counts_free(struct group_counts *counts);

#endif
