/*
 * Tracing wakes a thread for things that it would otherwise sleep through: our own stops, and
 * signals that it ignores. The kernel restarts most calls afterwards, but a few fail with EINTR:
 * epoll_wait, sigtimedwait, semop, and sockets that have a timeout. This restarts those too.
 */
#ifndef PMC_SOURCE_TIMER_RESTART_H
#define PMC_SOURCE_TIMER_RESTART_H

#include "profiler/source/timer/tracees.h"

/* At a stop that the program would not have had. */
void restart_interrupted_call(struct tracees *tracees, struct tracee *tracee,
                              struct tracee_registers *registers);

/* At a signal of the program's own: restarts the call if the signal is ignored, else lets it fail.
 */
void restart_unless_handled(struct tracees *tracees, struct tracee *tracee, int signal);

/* At each system call stop of a thread that has a wait_deadline. */
void restart_watch_call(struct tracee *tracee);

/* False while it sleeps in a call that a stop would cut short, such as a write to a full pipe. */
bool restart_is_possible(const struct tracee *tracee);

#endif
