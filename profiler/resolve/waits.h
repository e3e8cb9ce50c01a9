/*
 * Off-CPU time. A sample at a switch-out opens a wait, and the thread's next switch-in ends it:
 * only then is its period known.
 *
 * A clock event and the switch records disagree by microseconds on where a switch lies. The kernel
 * stops the clock only after the record of a switch-out, and starts it before that of a switch-in;
 * and it puts off a sample that falls due inside a switch. That adds up in a thread that switches
 * often. So its waits take the difference between its samples and its time between switches, and
 * the two together are the time that passed. Samples that lack for other causes are only reported.
 */
#ifndef PMC_RESOLVE_WAITS_H
#define PMC_RESOLVE_WAITS_H

#include "profiler/resolve/stack_builder.h"

struct waits {
    struct stack_builder *builder;
    uint32_t event;          /* the catalog's off-cpu event, or NO_ID: then nothing is done */
    uint32_t clock_event;    /* the one that wall-clock adds to it, or NO_ID */
    uint64_t clock_period;   /* of its latest sample */
    uint32_t blocking_event; /* or NO_ID */
    uint32_t label_locations[LABEL_COUNT]; /* NO_ID until used */
    uint64_t unknown_since; /* when sampling last began, and so any wait that was open by then */
    bool are_sampled; /* a switch record then says only that the thread has run since its sample */
    uint64_t broken;  /* waits whose end was not seen */
    uint64_t ran, waited; /* the threads' time between switches, on and off a CPU */
    uint64_t sampled;     /* what the clock's samples weigh of `ran` */
    int64_t added;        /* to `waited`, to even them out */
};

/* For each recording anew. Borrows the builder. */
void waits_init(struct waits *waits, struct stack_builder *builder);

/* Call it for each of the builder's catalog's events. */
void waits_add_event(struct waits *waits, uint32_t event);

/* Takes note of a sample that is not off-cpu's. */
void waits_note_sample(struct waits *waits, struct sampled_thread *thread,
                       const struct sample *sample);

/* The thread has left its CPU, `length` nanoseconds after it came onto it. */
void waits_note_run(struct waits *waits, struct sampled_thread *thread, uint64_t length);

/* Adds notices if the waits were notably adjusted, or wall-clock is short. Returns 0 or -ENOMEM. */
int waits_report(const struct waits *waits, struct catalog *catalog);

/* The thread was seen on a CPU. If it still has an open wait, the end of that was missed. */
void waits_note_running(struct waits *waits, struct sampled_thread *thread);

/* For a thread whose switches were not followed for a while. */
void waits_forget(struct sampled_thread *thread);

/*
 * Takes the sample that the builder has just collected. Where waits are exact, a snapshot serves
 * only as the stack of a thread that has not run yet. Returns 0 or -ENOMEM.
 */
int waits_open(struct waits *waits, struct sampled_thread *thread, const struct sample *sample,
               bool is_snapshot);

/* Passes on `length` nanoseconds of waiting for a CPU, before `time`, whose stack is not known. */
int waits_pass_runnable(struct waits *waits, const struct sampled_thread *thread, uint64_t time,
                        uint64_t length, struct error *error);

/*
 * Passes on the part of the thread's wait that lies before `time`, which counts from the start of
 * the recording. A thread that has not run yet has waited since the start. The thread must be in
 * the catalog, as must `waker_thread`, under which the wait goes into `blocking`.
 */
int waits_pass(struct waits *waits, struct sampled_thread *thread, uint64_t time,
               uint32_t waker_thread, struct error *error);

#endif
