/*
 * A new thread's counter starts a whole period from its first sample, and what it counts after its
 * last is dropped at exit. Threads that live for less than a few periods therefore lose much of
 * their share, or all of it, even where the samples explain most of the total. This notices it.
 */
#ifndef PMC_RESOLVE_SHORT_THREADS_H
#define PMC_RESOLVE_SHORT_THREADS_H

#include "profiler/model/catalog.h"
#include "profiler/resolve/processes.h"

struct short_threads {
    uint32_t event;           /* the one that is judged, or NO_ID */
    uint64_t interval;        /* nanoseconds between the samples of a busy thread */
    uint64_t samples, weight; /* of every thread */
    uint64_t count;           /* of short threads */
    uint64_t unsampled_time;  /* the most that they can have lost */
};

/* For each recording anew, once the catalog has its events. */
void short_threads_init(struct short_threads *threads, const struct catalog *catalog);

void short_threads_note_sample(struct short_threads *threads, struct sampled_thread *thread,
                               const struct sample *sample);
void short_threads_note_exit(struct short_threads *threads, const struct sampled_thread *thread,
                             uint64_t time);

/* Once the catalog has its totals: adds a notice if they lost much. Returns 0 or -ENOMEM. */
int short_threads_report(const struct short_threads *threads, struct catalog *catalog);

#endif
