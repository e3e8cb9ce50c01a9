/*
 * A thread that switches sampling on after the delay and off when the target ends, on time
 * however far behind the worker is.
 */
#ifndef PMC_SOURCE_RINGS_WATCHER_H
#define PMC_SOURCE_RINGS_WATCHER_H

#include <pthread.h>

#include "profiler/source/rings/sampler.h"
#include "ringbuf/drain.h"

/* Zero it and set the first three fields and `enabled`. The thread owns the target until
 * watcher_join. */
struct watcher {
    struct target *target;
    struct sampler *sampler;
    struct drain *drain;

    pthread_t thread;
    bool running;
    pthread_mutex_t lock; /* guards the sampler's switches and the fields below */
    bool enabled;
    uint64_t end_time; /* 0 until sampling is over */
    int result;
    struct error error;
};

int watcher_start(struct watcher *watcher, struct error *error);

/* Ends sampling, and lets the drain run out. */
void watcher_stop(struct watcher *watcher);

/* Stops and waits for the thread. Fails if the counters could not be enabled. */
int watcher_join(struct watcher *watcher, struct error *error);

#endif
