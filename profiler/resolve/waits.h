/*
 * Off-CPU time. A sample at a switch-out opens a wait, and the thread's next switch-in ends it:
 * only then is its period known. All times count from the start of the recording.
 */
#ifndef PMC_RESOLVE_WAITS_H
#define PMC_RESOLVE_WAITS_H

#include "profiler/resolve/stack_builder.h"

struct waits {
    struct stack_builder *builder;
    uint32_t event;            /* the catalog's off-cpu event, or NO_ID: then nothing is done */
    uint32_t earlier_location; /* stands for the unknown stack of an earlier wait, or NO_ID */
    uint64_t broken;           /* waits whose end was not seen */
};

/* For each recording anew. Borrows the builder. */
void waits_init(struct waits *waits, struct stack_builder *builder, uint32_t event);

/* The thread was seen on a CPU. If it still has an open wait, the end of that was missed. */
void waits_note_running(struct waits *waits, struct sampled_thread *thread);

/* Takes the sample that the builder has just collected. Returns 0 or -ENOMEM. */
int waits_open(struct waits *waits, struct sampled_thread *thread, const struct sample *sample);

/*
 * Passes on the part of the thread's wait that lies before `time`. A thread that has not run yet
 * has waited since the start. The thread must be in the catalog.
 */
int waits_pass(struct waits *waits, struct sampled_thread *thread, uint64_t time,
               struct error *error);

#endif
