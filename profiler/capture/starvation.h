/*
 * A target that uses next to no CPU time is either asleep or ready to run and not scheduled. Its
 * counters look the same in both cases, so this asks /proc.
 */
#ifndef PMC_CAPTURE_STARVATION_H
#define PMC_CAPTURE_STARVATION_H

#include "os/threads.h"
#include "profiler/model/catalog.h"
#include "profiler/perf/counters.h"

/* One look at the target's threads. */
struct readiness {
    uint64_t time;
    struct thread_schedule sum;
    bool is_ready; /* one of them is running, or waits for a CPU */
};

struct starvation {
    const struct scope *scope;
    bool has_given_up; /* there are too many threads to look at */

    /* Of the current recording. */
    struct readiness first, latest;
    uint64_t ready_looks, ready_time; /* each look stands for the time since the one before */
    uint64_t queued_time;             /* between two ready looks with hardly a turn between them */
};

/* Borrows the scope. */
void starvation_begin(struct starvation *starvation, const struct scope *scope);

/* Finds what the scheduler's totals miss: the waits of threads that will be gone at the end. */
void starvation_look(struct starvation *starvation);

/*
 * Adds a notice if the target was starved in the `duration` before `end_time`, whose totals the
 * catalog holds, and starts anew. Returns 0 or -ENOMEM.
 */
int starvation_report(struct starvation *starvation, uint64_t duration, uint64_t end_time,
                      struct catalog *catalog);

#endif
