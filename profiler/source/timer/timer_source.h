/*
 * Sampling without perf events. Each thread gets a timer on its own CPU clock; the timer's signal
 * stops the thread under ptrace, and the tracer takes its registers and stack and drops the signal.
 */
#ifndef PMC_SOURCE_TIMER_TIMER_SOURCE_H
#define PMC_SOURCE_TIMER_TIMER_SOURCE_H

#include "profiler/source/sampler_options.h"
#include "profiler/source/source.h"
#include "profiler/target/target.h"

/* Fails unless timers can give all that the options and the target ask for. */
int timer_source_check(const struct sampler_options *options, const struct target_spec *spec,
                       struct error *error);

/* Forks the tracer, so the caller must have no other thread. Borrows the target. */
int timer_source_open(const struct sampler_options *options, struct target *target,
                      size_t queue_bytes, struct source **source, struct error *error);

/* The most samples that a busy thread gets in a second. */
uint64_t timer_source_top_rate(void);

#endif
