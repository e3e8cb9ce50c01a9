/*
 * Takes a sample in two parts. The thread stands still during the first, so that holds only what
 * cannot wait.
 */
#ifndef PMC_SOURCE_TIMER_TIMER_SAMPLE_H
#define PMC_SOURCE_TIMER_TIMER_SAMPLE_H

#include "profiler/source/sampler_options.h"
#include "profiler/source/timer/tracees.h"

struct timer_sample {
    struct channel_entry entry;
    struct thread_stat stat;
    bool was_delayed;   /* the thread had just unblocked signals */
    bool may_have_code; /* the process may have mapped some that is not yet reported */
    uint64_t registers[REGISTERS_MAX];
    uint8_t stack[STACK_COPY_MAX];
};

/* While the thread is stopped. `ticks` is how often its timer has expired. */
void timer_sample_take(struct tracees *tracees, struct tracee *tracee,
                       const struct tracee_registers *registers, uint32_t ticks,
                       struct timer_sample *sample);

/* Once it runs again. */
void timer_sample_report(struct tracees *tracees, struct tracee *tracee,
                         struct timer_sample *sample);

#endif
