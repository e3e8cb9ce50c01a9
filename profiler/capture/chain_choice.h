/*
 * Decides whether the kernel should follow frame pointers at each sample.
 *
 * In code without them that walk ends in a page fault, which adds a tenth to the time that a sample
 * takes from the target. So the chain is dropped once the samples show it to be useless, and is
 * taken for good from the first stack that could have used it.
 */
#ifndef PMC_CAPTURE_CHAIN_CHOICE_H
#define PMC_CAPTURE_CHAIN_CHOICE_H

#include "ringbuf/record.h"

enum chain_state {
    CHAIN_ON_TRIAL,
    CHAIN_DROPPED,
    CHAIN_KEPT,
};

/* A zeroed one is on trial. */
struct chain_choice {
    enum chain_state state;
    uint64_t samples, long_chains, forks, exits;
    uint64_t repeat_time; /* 0 unless the last change has yet to be repeated */
};

void chain_choice_note(struct chain_choice *choice, const struct record *record);

/* Returns whether the source must be told of `state`. */
bool chain_choice_update(struct chain_choice *choice, bool was_wanted, uint64_t now);

#endif
