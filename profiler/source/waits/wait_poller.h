/*
 * Finds threads that are blocked, and reads their stacks, from /proc alone. No thread is stopped or
 * woken, so the only registers to be had are the stack pointer and the program counter.
 *
 * A wait is reported from the round that first finds it until the round that finds that its thread
 * has run. Long waits are thus right to within a round, and short ones are sampled.
 */
#ifndef PMC_SOURCE_WAITS_WAIT_POLLER_H
#define PMC_SOURCE_WAITS_WAIT_POLLER_H

#include "internal/terms.h"
#include "os/threads.h"
#include "profiler/source/sampler_options.h"
#include "profiler/target/target.h"
#include "ringbuf/load_shedding.h"

struct wait_poller_options {
    uint32_t event;          /* off-cpu's */
    enum arch register_arch; /* as in struct source_promises */
    uint32_t stack_bytes;
    struct stop_hook hook;
    bool reports_mappings;
    bool reports_ends; /* else another source reports every switch */
};

struct wait_poller;

/* Borrows the target and the shedder, which takes the records. NULL when memory runs out. */
struct wait_poller *wait_poller_new(const struct wait_poller_options *options,
                                    const struct target *target, struct load_shedder *shedder);
void wait_poller_free(struct wait_poller *poller);

/* A thread that the target has started. The poller finds most of them by itself, and sooner. */
int wait_poller_add(struct wait_poller *poller, struct thread thread);

/* Looks at each thread once. Returns 0 or -ENOMEM. */
int wait_poller_round(struct wait_poller *poller);

/* Ends every wait, so that the next round starts afresh. */
void wait_poller_pause(struct wait_poller *poller);

/* How many threads' stacks we had no right to read. */
uint64_t wait_poller_refusals(const struct wait_poller *poller);

#endif
