/*
 * Off-CPU time. A sample at a switch-out opens a wait, and the thread's next switch-in ends it:
 * only then is its period known.
 *
 * The kernel stops a clock event only after the record of a switch-out, and starts it before that
 * of a switch-in, so the clock's samples overlap the waits by a microsecond or more at each switch.
 * That adds up in a thread that switches often. Its waits are shortened by what its samples weigh
 * beyond its time between switches, so that the two together never exceed the time that passed.
 * Where the samples weigh less than that time, nothing is made up, and the shortfall is reported.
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
    uint64_t elapsed; /* the threads' time between switches, on and off a CPU */
    uint64_t explained; /* what the clock's samples and the waits weigh of that */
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

/* Adds a notice if wall-clock lacks a notable part of the time. Returns 0 or -ENOMEM. */
int waits_report_shortfall(const struct waits *waits, struct catalog *catalog);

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
