/*
 * Reads the outer part of deep stacks from the running threads, every few milliseconds, to confirm
 * joins. A sample is handled well after it was taken, so a thread of our own does the reading, and
 * keeps each reading until the samples around it have been handled.
 */
#ifndef PMC_RESOLVE_STACK_WATCH_H
#define PMC_RESOLVE_STACK_WATCH_H

#include <pthread.h>

#include "ringbuf/record.h"
#include "symbolize/unwind/stack.h"

/* One profiled thread's readings. */
struct stack_watch;

/* All functions belong to one thread. The reading thread starts with the first watch. */
struct stack_watcher {
    pthread_mutex_t lock; /* for `watches`, their contents, `bytes_held` and `must_stop` */
    pthread_cond_t wake;
    VEC(struct stack_watch *) watches;
    size_t bytes_held;
    bool must_stop;

    pthread_t reader;
    bool has_reader;
    uint64_t next_pruning, next_extra_reading;
};

void stack_watcher_init(struct stack_watcher *watcher);

/* Every watch must have been ended. */
void stack_watcher_free(struct stack_watcher *watcher);

/* Drops the readings that no sample from `time` on can need. */
void stack_watcher_advance(struct stack_watcher *watcher, uint64_t time);

/*
 * Gives the readings closest to a sample, which needs the stack from the address `needed` upward.
 * `*watch` is NULL until the thread is first watched. A reading that cannot be had, even for lack
 * of memory, stays empty. They are valid until the next call of any function here.
 */
void stack_watch_find(struct stack_watcher *watcher, struct stack_watch **watch,
                      const struct record *record, uint64_t needed, struct stack_reading *before,
                      struct stack_reading *after);

/* A whole stack shows where the frames end, so that nothing above need be read. */
void stack_watch_limit(struct stack_watcher *watcher, struct stack_watch *watch,
                       uint64_t outermost_sp);

void stack_watch_end(struct stack_watcher *watcher, struct stack_watch **watch);

#endif
