/*
 * Off-CPU time. A sample at a switch-out opens a wait, and the thread's next switch-in ends it:
 * only then is its period known. All times count from the start of the recording.
 */
#ifndef PMC_RESOLVE_WAITS_H
#define PMC_RESOLVE_WAITS_H

#include "profiler/model/catalog.h"
#include "profiler/resolve/tasks.h"

struct waits {
    struct catalog *catalog;
    struct sink *sink;
    uint32_t event;            /* the catalog's off-cpu event, or NO_ID: then nothing is done */
    uint32_t earlier_location; /* stands for the unknown stack of an earlier wait, or NO_ID */
    uint64_t broken;           /* waits whose end was not seen */
};

/* The thread is on a CPU: it was sampled there. */
void waits_note_running(struct waits *waits, struct task *task);

void waits_open(struct waits *waits, struct task *task, const struct sample *sample);

/*
 * Ends the thread's wait, if any, and passes it on. A thread that has not run yet has waited
 * since the start; `thread` is its entry in the catalog.
 */
int waits_close(struct waits *waits, struct task *task, uint32_t thread, uint64_t time,
                struct error *error);

/* Starts a new stack epoch, carrying the stacks of open waits over. Returns 0 or -ENOMEM. */
int waits_start_stack_epoch(struct waits *waits, struct tasks *tasks);

#endif
