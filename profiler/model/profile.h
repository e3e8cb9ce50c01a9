/* The profile in memory: a sink that adds equal samples up, so memory grows only with stacks. */
#ifndef PMC_MODEL_PROFILE_H
#define PMC_MODEL_PROFILE_H

#include "internal/map.h"
#include "profiler/model/catalog.h"
#include "profiler/model/cost.h"
#include "profiler/model/filter.h"
#include "profiler/model/sink.h"

/* Each thing kept apart costs memory, so ask only for what the view needs. */
struct profile_options {
    const struct sample_filter *filter; /* borrowed; or NULL */
    bool keep_threads;                  /* else the first thread of each name stands for all */
    bool keep_cpus;                     /* else every CPU is -1 */
    bool keep_samples;                  /* list each one, besides adding it up */
    bool keep_wait_lengths;    /* to within 5%, by a class of lengths in place of the time */
    uint32_t max_time_buckets; /* 0 drops the times; fewer when stacks are many */
};

/* The fields of a sample that tell tallies apart. There may be millions, so it has no others. */
struct tally_key {
    uint32_t time; /* the number of its bucket */
    uint32_t event, stack, thread;
    int32_t cpu;
    uint8_t end, methods;
    bool preempted;
};

/* Samples that are equal in all that the profile keeps. */
struct tally {
    struct tally_key key;
    struct cost cost;
};

/* One of them, without its time and period. */
static inline struct sample tally_sample(const struct tally *tally)
{
    const struct tally_key *key = &tally->key;

    return (struct sample){
        .event = key->event,
        .stack = key->stack,
        .thread = key->thread,
        .cpu = key->cpu,
        .end = key->end,
        .methods = key->methods,
        .preempted = key->preempted,
    };
}

struct listed_sample {
    uint64_t time, period;
    uint32_t tally;
};

struct profile {
    struct sink sink;
    const struct catalog *catalog;
    struct profile_options options;
    VEC(struct tally) tallies;
    VEC(struct listed_sample) samples; /* in the order they came; excludes time buckets */
    uint64_t bucket_width;             /* nanoseconds; it doubles whenever the buckets run out */

    /* All that was offered, whether or not it passed the filter. */
    VEC(struct cost) offered; /* by event; later events may be missing */
    struct sample_extent extent;

    struct hash_index tally_index;
    VEC(uint32_t) last_tally_by_stack;
    struct id_map thread_by_name;
    VEC(bool) thread_passes; /* the filter's verdict on each thread so far */
};

/*
 * Borrows the catalog. Tallies refer to its stacks, so a new stack epoch needs a new profile.
 * NULL when memory runs out.
 */
struct profile *profile_new(const struct catalog *catalog, const struct profile_options *options);
void profile_free(struct profile *profile);

/* Frees what only adding samples needs. None may be added afterwards. */
void profile_seal(struct profile *profile);

struct cost profile_offered(const struct profile *profile, uint32_t event);

#endif
