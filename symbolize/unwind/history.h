/*
 * Joining: a stack that is deeper than the copy takes its outer frames from the thread's last
 * whole stack, provided that the two show the very same calls in progress.
 */
#ifndef PMC_UNWIND_HISTORY_H
#define PMC_UNWIND_HISTORY_H

#include "symbolize/unwind/walk.h"

#define MATCHING_FRAMES 3

static inline bool same_frame(const struct frame *a, const struct frame *b)
{
    return a->address == b->address && a->module == b->module;
}

static inline bool is_same_call(const struct frame *frame, const struct activation *activation,
                                const struct frame *other_frame, const struct activation *other)
{
    if (activation->sp != other->sp || !activation->sp || !same_frame(frame, other_frame))
        return false;
    for (size_t i = 0; i < ACTIVATION_REGISTERS; i++)
        if (activation->registers[i] != other->registers[i] && activation->registers[i] &&
            other->registers[i])
            return false;
    return true;
}

/* `total_bytes` counts all histories. Past its cap, or without memory, a thread has none. */
void history_remember(struct stack_history **history, const struct walk *walk, size_t *total_bytes);

/* Whether the last whole stack passes through a place that other callers reach alike. */
bool history_is_ambiguous(const struct stack_history *history);

/* Among many threads, a history has left the processor's cache by the next sample. */
void history_prefetch(const struct stack_history *history);

struct sightings history_sightings(const struct stack_history *history);

void history_free(struct stack_history *history, size_t *total_bytes);

/*
 * The walk's first `copied` frames came from the copy, and any others from the chain.
 * True if the walk is now whole; otherwise it is unchanged.
 */
bool history_join(const struct stack_history *history, struct walk *walk, size_t copied);

/*
 * Whether the last whole stack has the walk's outermost copied calls under other callers, and a
 * chain gave either set. Readings cannot show such a change if it came before the first of them.
 */
bool history_chain_shows_change(const struct stack_history *history, const struct walk *walk,
                                size_t copied);

/* Whether the last whole or last joined stack has that call, made from within its own module. */
bool history_has_local_caller(const struct stack_history *history, const struct walk *walk,
                              size_t index);

/*
 * For a walk whose copy has run out: whether its outermost frames would look the same under any of
 * several callers. Counters and frame pointers do; pointers that differ from level to level do not.
 */
bool history_cannot_tell_callers(const struct walk *walk);

/* A chain ends in the C library. Adds the few frames above that, if they have been seen. */
void history_add_thread_start(const struct stack_history *history, struct walk *walk);

#endif
