/*
 * Accounts for every thread's CPU time: it is shared out among the thread's samples, or counted in
 * a gap that names the reason.
 */
#ifndef PMC_SOURCE_TIMER_CPU_TIME_H
#define PMC_SOURCE_TIMER_CPU_TIME_H

#include "profiler/source/timer/tracees.h"

/* In nanoseconds; 0 once the thread is gone. */
uint64_t cpu_time_read(const struct tracee *tracee);

/* Accounts for what the thread has used up to `run_time`. With GAP_NONE, its state says where. */
void cpu_time_settle(struct tracees *tracees, struct tracee *tracee, uint64_t run_time,
                     enum timer_gap gap);

void cpu_time_note_gap(struct timer_totals *totals, const struct tracee *tracee, enum timer_gap gap,
                       uint64_t time);

/* The period of each of the thread's next `ticks` samples. Settle its time first. */
uint64_t cpu_time_weigh(const struct tracees *tracees, struct tracee *tracee, uint32_t ticks);

/* Enters a thread that had far fewer samples than its CPU time calls for. */
void cpu_time_note_bursts(const struct tracees *tracees, const struct tracee *tracee,
                          struct timer_totals *totals);

#endif
