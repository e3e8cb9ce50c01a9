/*
 * Per-thread counts of a launched command, on a kernel that does not report a thread's share as it
 * exits. Each thread gets counters of its own as soon as its birth is seen. What it does before
 * that is missed, so one inherited counter times all threads together, to tell how much.
 */
#ifndef PMC_COUNT_THREAD_CHASE_H
#define PMC_COUNT_THREAD_CHASE_H

#include "profiler/count/thread_exits.h"

struct thread_chase;

/* Puts the first thread's counters, and later the others', in `counters`. Borrows all three. */
int thread_chase_open(struct event_list *events, const struct scope *scope,
                      struct counters *counters, struct thread_chase **chase, struct error *error);

/* Goes with starting and stopping `counters`. */
int thread_chase_switch(struct thread_chase *chase, bool on, struct error *error);

/* Opens counters on the threads that were born, and closes those of the ones that have ended. */
void thread_chase_follow(struct thread_chase *chase, struct thread_exits *exits);

/* Once counting has stopped: closes all counters, gives their readings, and says what it missed. */
int thread_chase_finish(struct thread_chase *chase, struct counts *pieces, struct error *error);

void thread_chase_free(struct thread_chase *chase);

#endif
