/* What /proc tells of a running process's threads. */
#ifndef PMC_OS_THREADS_H
#define PMC_OS_THREADS_H

#include <stdbool.h>

#include "internal/vec.h"

struct thread {
    int32_t pid, tid;
};

struct threads {
    VEC(struct thread) list;
};

/* Replaces the list. A process that is gone has no threads. Returns 0 or -ENOMEM. */
int threads_list(const int32_t *pids, size_t count, struct threads *threads);

/* The letter that ps shows, or 0 when the thread is gone. */
char thread_state(struct thread thread);

/* In nanoseconds, as of the scheduler's last look at it; 0 where the kernel does not tell. */
uint64_t thread_run_time(struct thread thread);

bool thread_has_run(struct thread thread);

/* False once it has slept, exited, or run for longer than a clone() takes since `run_time`. */
bool thread_may_be_in_clone(struct thread thread, uint64_t run_time);

/* Gives the threads a moment to run. */
void threads_nap(void);

/* Waits, briefly at most, until each clone() that the processes are in now has finished. */
void threads_await_clones(const int32_t *pids, size_t count);

#endif
