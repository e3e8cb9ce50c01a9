/* What the resolver's files share. Nothing outside this folder includes it. */
#ifndef PMC_RESOLVE_RESOLVER_STATE_H
#define PMC_RESOLVE_RESOLVER_STATE_H

#include "profiler/resolve/held_samples.h"
#include "profiler/resolve/resolver_options.h"
#include "profiler/resolve/short_threads.h"
#include "profiler/resolve/waits.h"

struct resolver {
    struct resolver_options options;
    struct module_set *modules;
    struct unwinder *unwinder;
    struct python *python; /* NULL when Python frames are not wanted */
    struct process_table processes;
    struct stack_builder builder;
    struct held_samples held;
    VEC(uint32_t) events; /* the catalog's event for each of the source's */
    bool is_paused;
    uint64_t pause_time;
    uint64_t last_time;
    uint64_t tracking_loss_time; /* mappings read before it may be out of date */

    /* Of the current recording. */
    struct catalog *catalog;
    struct sink *sink;
    struct namer *namer;
    struct waits waits;
    struct short_threads short_threads;
    uint64_t duration; /* set when it is finished */
    uint64_t tracking_records_lost;
    uint64_t stray_samples; /* of no known event */
    bool has_loss;
    bool follows_loss; /* the recording before had one, which may show only in this one */
};

static inline uint64_t since_start(const struct resolver *resolver, uint64_t time)
{
    uint64_t start = resolver->options.start_time;

    return start && time > start ? time - start : 0;
}

/* NO_ID when memory runs out. */
uint32_t resolver_enter_thread(struct resolver *resolver, struct sampled_thread *thread);

#endif
