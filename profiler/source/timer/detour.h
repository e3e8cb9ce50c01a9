/*
 * Only a process itself can make or delete its timers, so a stopped thread is sent on a detour: its
 * registers are saved, it makes the system calls by an instruction that its own code already has,
 * and it is put back as it was. No code is written. Each call takes two stops, and the tracer
 * serves other threads in between.
 *
 * A detour starts and ends where the kernel delivers signals. Only there does the kernel restart a
 * call that the stop interrupted.
 */
#ifndef PMC_SOURCE_TIMER_DETOUR_H
#define PMC_SOURCE_TIMER_DETOUR_H

#include "profiler/source/timer/tracees.h"

/* What our timers' signals carry in si_value. */
#define TIMER_MARK 0x706d6370

/* Whether the thread needs a timer, or its process has timers to delete. */
bool detour_is_needed(const struct tracees *tracees, const struct tracee *tracee);

/* Starts one if it is needed. Where that is impossible, the thread's obstacle says why. */
void detour_begin(struct tracees *tracees, struct tracee *tracee);

/* At each of its system call stops. */
void detour_continue(struct tracees *tracees, struct tracee *tracee);

/* At the stop that follows DETOUR_RETURN, or early at a signal. */
void detour_end(struct tracee *tracee);

/* Leaves the thread's timer for a later detour to delete. The kernel keeps it past an exit. */
void detour_retire_timer(struct tracee *tracee);

#endif
