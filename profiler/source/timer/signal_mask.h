/*
 * Which signal the timers send, and keeping it deliverable.
 *
 * It is SIGURG, which does nothing by default, so a timer that outlives the tracer is harmless. A
 * process that handles SIGURG, as Go does, gets SIGCHLD instead: a timer's pending signal would
 * swallow one of its own. So does one that blocks SIGURG but leaves SIGCHLD alone, as PostgreSQL
 * does to read it from a signalfd, provided that it has no other thread with another mask.
 *
 * A thread that blocks the signal gets no samples, and could read it from sigwait or a signalfd.
 * So a SIGURG that nobody handles is taken out of the thread's mask while we trace it.
 */
#ifndef PMC_SOURCE_TIMER_SIGNAL_MASK_H
#define PMC_SOURCE_TIMER_SIGNAL_MASK_H

#include "profiler/source/timer/tracees.h"

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

/* All but the last are for a stopped thread. These two return false on failure. */
bool signal_mask_read(const struct tracee *tracee, uint64_t *mask);
bool signal_mask_write(const struct tracee *tracee, uint64_t mask);

void signal_mask_unblock(struct tracees *tracees, struct tracee *tracee);

/* Blocks the signal again, unless the thread has set another mask since. */
void signal_mask_restore(struct tracee *tracee);

/* `caught` is the set of signals that the process handles. */
void signal_choose(struct traced_process *process, uint64_t caught);

#endif
