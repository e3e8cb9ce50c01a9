/*
 * Per-thread counts of a launched command. The kernel adds an inherited counter to its parent when
 * the thread exits, and with inherit_stat it first writes the thread's own share to a ring.
 */
#ifndef PMC_COUNT_THREAD_EXITS_H
#define PMC_COUNT_THREAD_EXITS_H

#include "profiler/count/count.h"

struct thread_exits;

struct thread_change {
    int32_t tid;
    bool is_birth; /* or else its end */
};

/* Tries it on a child. Some kernels, 6.1 among them, accept inherit_stat and write no share. */
bool thread_exits_are_reported(void);

/*
 * The scope is one held-back command. The counters are on it, on each CPU, and have inherit_stat;
 * it borrows them. With NULL instead, it takes no shares and keeps a list of changes.
 */
int thread_exits_open(const struct counters *counters, const struct scope *scope,
                      struct thread_exits **exits, struct error *error);

/* Empties the rings. */
void thread_exits_collect(struct thread_exits *exits);

/* Takes one of the changes that have been collected; false when there is none. */
bool thread_exits_next_change(struct thread_exits *exits, struct thread_change *change);

/*
 * `pieces` starts with a reading for each counter. Moves each exited thread's share from there to
 * a piece of its own, and settles the names. Returns 0 or -ENOMEM.
 */
int thread_exits_split(struct thread_exits *exits, struct counts *pieces, struct notices *notices);

/* The thread's last name, or NULL. */
const char *thread_exits_name(const struct thread_exits *exits, int32_t tid);

void thread_exits_free(struct thread_exits *exits);

#endif
