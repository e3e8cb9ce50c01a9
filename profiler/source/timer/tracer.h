/*
 * The tracer is a process of its own, in a session of its own. It therefore serves the target when
 * the recorder is busy or suspended, and removes the timers even after the recorder was killed.
 */
#ifndef PMC_SOURCE_TIMER_TRACER_H
#define PMC_SOURCE_TIMER_TRACER_H

#include "profiler/perf/counters.h"
#include "profiler/source/timer/tracees.h"

/* The tracer's first message. Each later one is a struct timer_totals, in answer to a request. */
struct tracer_greeting {
    int result; /* 0 or a negative errno */
    int32_t id; /* the task that could not be traced; 0 if no timer can be made at all */
};

/* The whole life of the forked process, which is to _exit when this returns. */
void tracer_run(const struct timer_settings *settings, const struct scope *scope,
                struct channel *channel, int socket);

#endif
