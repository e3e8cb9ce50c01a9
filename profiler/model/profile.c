#include "profiler/model/profile.h"

#define FIRST_BUCKET_WIDTH 125000 /* so that doubling soon gives whole milliseconds */
/* Long recordings of varied work give up detail in time, rather than take memory without end. */
#define MAX_TIMED_TALLIES 400000
#define MIN_TIME_BUCKETS 16

static uint64_t hash_key(const struct tally_key *key)
{
    uint64_t flags = key->end | (uint64_t)key->methods << 8 | (uint64_t)key->preempted << 16;

    return hash_mix(
        hash_mix(key->stack | (uint64_t)key->thread << 32, flags | (uint64_t)key->time << 24),
        key->event | (uint64_t)(uint32_t)key->cpu << 32);
}

static bool same_key(const struct tally_key *a, const struct tally_key *b)
{
    return a->stack == b->stack && a->thread == b->thread && a->event == b->event &&
           a->cpu == b->cpu && a->time == b->time && a->end == b->end && a->methods == b->methods &&
           a->preempted == b->preempted;
}

/* Returns the id of the tally with this key, a new one if need be; NO_ID when memory runs out. */
static uint32_t find_tally(struct profile *profile, const struct tally_key *key)
{
    uint64_t hash = hash_key(key);
    struct hash_probe probe = hash_probe(hash);
    uint32_t id;

    while ((id = hash_index_next(&profile->tally_index, &probe)) != NO_ID)
        if (same_key(&profile->tallies.items[id].key, key))
            return id;
    return ADD_INDEXED(&profile->tallies, &profile->tally_index, hash, (struct tally){.key = *key});
}

/* Most samples of a stack belong to the same tally as its last one, so that is tried first. */
static int add_tally(struct profile *profile, const struct tally *tally)
{
    while (profile->last_tally_by_stack.count <= tally->key.stack)
        if (vec_push(&profile->last_tally_by_stack, NO_ID))
            return -ENOMEM;

    uint32_t *id = &profile->last_tally_by_stack.items[tally->key.stack];
    if (*id >= profile->tallies.count || !same_key(&profile->tallies.items[*id].key, &tally->key))
        *id = find_tally(profile, &tally->key);
    if (*id == NO_ID)
        return -ENOMEM;
    cost_add(&profile->tallies.items[*id].cost, &tally->cost);
    return 0;
}

/* Merges neighbouring buckets until `time` has one. In place, as no tally moves to a higher id. */
static int widen_buckets(struct profile *profile, uint64_t time)
{
    size_t count = profile->tallies.count;
    unsigned doublings = 0;

    while ((time / profile->bucket_width) >> doublings >= profile->options.max_time_buckets)
        doublings++;
    if (!doublings)
        return 0;
    profile->bucket_width <<= doublings;
    profile->tallies.count = 0;
    hash_index_free(&profile->tally_index);
    for (size_t i = 0; i < count; i++) {
        struct tally tally = profile->tallies.items[i];

        tally.key.time = (uint32_t)((uint64_t)tally.key.time >> doublings);

        uint32_t id = find_tally(profile, &tally.key);
        if (id == NO_ID)
            return -ENOMEM;
        cost_add(&profile->tallies.items[id].cost, &tally.cost);
    }
    return 0;
}

static uint32_t first_thread_of_name(struct profile *profile, uint32_t thread)
{
    string_id name = profile->catalog->threads.items[thread].name;
    uint32_t first = id_map_get(&profile->thread_by_name, name);

    if (first != NO_ID)
        return first;
    return id_map_put(&profile->thread_by_name, name, thread) ? NO_ID : thread;
}

/* A wait weighs on each bucket that it covers, and counts as a sample in the first. */
static int add_to_buckets(struct profile *profile, struct tally *tally, uint64_t time,
                          uint64_t last_time)
{
    uint64_t weight_left = tally->cost.weight;

    if (profile->tallies.count > MAX_TIMED_TALLIES &&
        profile->options.max_time_buckets >= 2 * MIN_TIME_BUCKETS)
        profile->options.max_time_buckets /= 2;
    if (widen_buckets(profile, profile->extent.last_time))
        return -ENOMEM;
    for (tally->key.time = (uint32_t)(time / profile->bucket_width);
         tally->key.time < last_time / profile->bucket_width; tally->key.time++) {
        tally->cost.weight = profile->bucket_width - time % profile->bucket_width;
        if (add_tally(profile, tally))
            return -ENOMEM;
        time += tally->cost.weight;
        weight_left -= tally->cost.weight;
        tally->cost = (struct cost){0};
    }
    tally->cost.weight = weight_left;
    return add_tally(profile, tally);
}

static int count_offered(struct profile *profile, const struct sample *sample)
{
    struct cost cost = cost_of_sample(sample->period);

    while (profile->offered.count <= sample->event)
        if (vec_push(&profile->offered, (struct cost){0}))
            return -ENOMEM;
    cost_add(&profile->offered.items[sample->event], &cost);
    sample_extent_add(&profile->extent, profile->catalog, sample);
    return 0;
}

static int judge_threads(struct profile *profile, uint32_t last)
{
    const struct catalog *catalog = profile->catalog;

    while (profile->thread_passes.count <= last) {
        bool passes =
            sample_filter_passes_thread(profile->options.filter, catalog,
                                        &catalog->threads.items[profile->thread_passes.count]);

        if (vec_push(&profile->thread_passes, passes))
            return -ENOMEM;
    }
    return 0;
}

static int list_sample(struct profile *profile, const struct sample *sample)
{
    uint32_t tally = profile->last_tally_by_stack.items[sample->stack];

    return vec_push(&profile->samples, (struct listed_sample){sample->time, sample->period, tally});
}

/* Thirty-two classes for each power of two: the position of the top bit, and the five below it. */
static uint32_t length_class(uint64_t length)
{
    unsigned top = 63 - (unsigned)__builtin_clzll(length | 32);

    return top << 5 | (uint32_t)(length >> (top - 5) & 31);
}

static int keep_sample(struct profile *profile, struct sample sample)
{
    const struct profile_options *options = &profile->options;

    if (count_offered(profile, &sample) ||
        (options->filter && judge_threads(profile, sample.thread)))
        return -ENOMEM;
    if (options->filter && (!profile->thread_passes.items[sample.thread] ||
                            !sample_filter_apply(options->filter, profile->catalog, &sample)))
        return 0;

    struct tally tally = {
        .key = {.event = sample.event,
                .stack = sample.stack,
                .thread = sample.thread,
                .cpu = options->keep_cpus ? sample.cpu : -1,
                .end = sample.end,
                .methods = sample.methods,
                .preempted = sample.preempted},
        .cost = cost_of_sample(sample.period),
    };
    if (!options->keep_threads)
        tally.key.thread = first_thread_of_name(profile, sample.thread);
    if (tally.key.thread == NO_ID)
        return -ENOMEM;
    if (options->keep_samples)
        return add_tally(profile, &tally) ? -ENOMEM : list_sample(profile, &sample);
    if (options->keep_wait_lengths && profile->catalog->events.items[sample.event].is_off_cpu)
        tally.key.time = length_class(sample.period);
    if (options->max_time_buckets < 2)
        return add_tally(profile, &tally);
    return add_to_buckets(profile, &tally, sample.time,
                          sample_last_time(profile->catalog, &sample));
}

static int add_sample(struct sink *self, const struct sample *sample, struct error *error)
{
    return keep_sample((struct profile *)self, *sample) ? error_no_memory(error) : 0;
}

static void expect(struct sink *self, const struct sample *samples, size_t count)
{
    const struct profile *profile = (const struct profile *)self;

    for (size_t i = 0; i < count; i++) {
        if (samples[i].stack >= profile->last_tally_by_stack.count)
            continue;

        uint32_t id = profile->last_tally_by_stack.items[samples[i].stack];
        if (id < profile->tallies.count) {
            __builtin_prefetch(&profile->tallies.items[id].key);
            __builtin_prefetch(&profile->tallies.items[id].cost.squares);
        }
    }
}

struct profile *profile_new(const struct catalog *catalog, const struct profile_options *options)
{
    struct profile *profile = calloc(1, sizeof(*profile));

    if (!profile)
        return NULL;
    profile->sink = (struct sink){.add_sample = add_sample, .expect = expect};
    profile->catalog = catalog;
    profile->options = *options;
    profile->bucket_width = FIRST_BUCKET_WIDTH;
    if (options->filter && !sample_filter_is_set(options->filter))
        profile->options.filter = NULL;
    return profile;
}

void profile_seal(struct profile *profile)
{
    hash_index_free(&profile->tally_index);
    vec_free(&profile->last_tally_by_stack);
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    vec_free(&profile->tallies);
    vec_free(&profile->samples);
    vec_free(&profile->thread_passes);
    vec_free(&profile->offered);
    profile_seal(profile);
    id_map_free(&profile->thread_by_name);
    free(profile);
}

struct cost profile_offered(const struct profile *profile, uint32_t event)
{
    return event < profile->offered.count ? profile->offered.items[event] : (struct cost){0};
}
