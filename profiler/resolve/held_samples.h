/*
 * Holds back samples whose stacks were deeper than the copy. Those of a running thread wait in
 * pending_joins.c. Those from a file wait here, for up to three seconds of the recording, since the
 * thread's later stacks may supply their outer frames.
 */
#ifndef PMC_RESOLVE_HELD_SAMPLES_H
#define PMC_RESOLVE_HELD_SAMPLES_H

#include "profiler/resolve/stack_builder.h"
#include "symbolize/unwind/fragment.h"

#define HELD_THREADS 16

struct held_sample {
    struct sample sample;
    uint32_t leaf;   /* in the fragment */
    uint32_t frames; /* how many it came with */
};

struct held_thread {
    struct fragment fragment;
    VEC(struct held_sample) samples; /* all of one thread; none in a free slot */
};

struct held_samples {
    struct stack_builder *builder;
    struct held_thread threads[HELD_THREADS];
    size_t busy_count;
    VEC(struct frame) frames;
};

/* Borrows the builder. */
void held_samples_init(struct held_samples *held, struct stack_builder *builder);

/* Takes the sample that the builder has just collected, and passes it on now or later. */
int held_samples_pass(struct held_samples *held, struct sample *sample, struct error *error);

/* Passes on, as they are, those that have waited too long by `time`; all, for UINT64_MAX. */
int held_samples_expire(struct held_samples *held, uint64_t time, struct error *error);

/* Passes on those that refer to the catalog's stack table, so that it can be emptied. */
int held_samples_release_stacks(struct held_samples *held, struct error *error);

bool held_samples_are_none(const struct held_samples *held);

void held_samples_free(struct held_samples *held);

#endif
