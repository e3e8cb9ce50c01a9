/*
 * Who ends each wait. The scheduler reports a wake-up in the context of its cause: the thread that
 * released a lock or wrote to a pipe, or an interrupt. That stack is kept with the woken thread
 * until its wait is passed on, and then weighs as much as the wait, in the event `blocking`.
 */
#ifndef PMC_RESOLVE_WAKERS_H
#define PMC_RESOLVE_WAKERS_H

#include "profiler/resolve/stack_builder.h"

/* Takes the stack that the builder has just collected from `thread`. Returns 0 or -ENOMEM. */
int waker_note(struct waker *waker, struct stack_builder *builder,
               const struct sampled_thread *thread, const struct sample *sample, bool in_interrupt);

/* A child wakes its parent after its own counters have closed. `time` is since the start. */
void waker_note_exit(struct process *parent, int32_t child, uint64_t time);

/* The thread runs again. If no wake-up was reported, its kind of wait may still tell the cause. */
void waker_note_running(struct stack_builder *builder, struct sampled_thread *thread);

#endif
