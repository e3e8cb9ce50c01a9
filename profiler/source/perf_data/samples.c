#include "profiler/source/perf_data/samples.h"

#include "symbolize/unwind/unwinder.h"

#define WORD sizeof(uint64_t)
#define BRANCH_WORDS 3

/* Not one of enum source_status: there is no record to pass on yet. */
#define NOTHING_YET SOURCE_IDLE

static uint64_t word_at(const uint8_t *words, size_t index)
{
    struct cursor word = cursor_over(words + index * WORD, WORD);

    return cursor_u64(&word);
}

/* In call-stack mode the branch records are the calls that have not returned. */
static int join_branches(struct perf_samples *samples, struct record_sample *sample)
{
    struct buffer *chain = &samples->chain;

    chain->size = 0;
    buffer_uint(chain,
                sample->user_chain.length ? word_at(sample->user_chain.entries, 0)
                                          : word_at(sample->branches, 1),
                WORD);
    for (size_t i = 0; i < sample->branch_count; i++)
        buffer_uint(chain, word_at(sample->branches, i * BRANCH_WORDS) | CHAIN_RECORDED_CALL, WORD);
    sample->user_chain = (struct record_chain){chain->bytes, chain->size / WORD};
    return chain->failed ? -ENOMEM : SOURCE_RECORD;
}

/* Keeps the sample until its user chain arrives. */
static int defer(struct perf_samples *samples, const struct record *record)
{
    const struct record_sample *sample = &record->sample;
    struct perf_deferred deferred = {.record = *record};

    deferred.record.sample = (struct record_sample){
        .ip = sample->ip, .period = sample->period, .has_chains = true, .cookie = sample->cookie};
    buffer_append(&deferred.kernel_chain, sample->kernel_chain.entries,
                  sample->kernel_chain.length * WORD);
    if (!deferred.kernel_chain.failed && !vec_push(&samples->deferred, deferred))
        return NOTHING_YET;
    buffer_free(&deferred.kernel_chain);
    return -ENOMEM;
}

static int complete_sample(struct perf_samples *samples, struct record *record, uint32_t leader)
{
    struct record_sample *sample = &record->sample;

    samples->guest_samples += record->in_guest;
    if (sample->branch_count && sample->has_chains &&
        samples->header->events.items[leader].attr.branch_sample_type &
            PERF_SAMPLE_BRANCH_CALL_STACK)
        return join_branches(samples, sample);
    /* A stack copy says more than the user chain would. */
    return sample->is_deferred && !sample->registers ? defer(samples, record) : SOURCE_RECORD;
}

static uint32_t event_of(const void *header, uint64_t id)
{
    return record_decoder_event_of(((const struct perf_header *)header)->decoder, id);
}

static int next_member(struct perf_samples *samples, struct record *record)
{
    const struct record *group = &samples->current;
    bool per_thread = samples->header->events.items[group->event].attr.inherit;

    if (group_counts_member(&samples->group_counts, group, samples->next_member++, per_thread,
                            record))
        return -ENOMEM;
    samples->has_current = samples->next_member < group->sample.counts.length;
    return record->sample.period ? complete_sample(samples, record, group->event) : NOTHING_YET;
}

/* Passes on a waiting sample, with the user part that `user` holds if that is its own. */
static int release_deferred(struct perf_samples *samples, size_t at, const struct record *user,
                            struct record *record)
{
    struct perf_deferred deferred = samples->deferred.items[at];

    memmove(&samples->deferred.items[at], &samples->deferred.items[at + 1],
            (--samples->deferred.count - at) * sizeof(deferred));
    *record = deferred.record;
    buffer_free(&samples->chain);
    samples->chain = deferred.kernel_chain;
    record->sample.kernel_chain =
        (struct record_chain){samples->chain.bytes, samples->chain.size / WORD};
    if (user && user->kind == RECORD_DEFERRED_CHAIN &&
        user->deferred.cookie == record->sample.cookie)
        record->sample.user_chain = user->deferred.chain;
    return SOURCE_RECORD;
}

/* After any of these, no user part will come for the thread's earlier samples. */
static bool settles_deferred(const struct record *record)
{
    return record->kind == RECORD_DEFERRED_CHAIN || record->kind == RECORD_EXIT ||
           (record->kind == RECORD_NAME && record->name.by_exec);
}

static int settle_deferred(struct perf_samples *samples, struct record *record)
{
    for (size_t i = 0; i < samples->deferred.count; i++)
        if (samples->deferred.items[i].record.tid == samples->current.tid)
            return release_deferred(samples, i, &samples->current, record);
    samples->has_current = false;
    *record = samples->current;
    return record->kind == RECORD_DEFERRED_CHAIN ? NOTHING_YET : SOURCE_RECORD;
}

static int admit(struct perf_samples *samples, struct record *record)
{
    bool is_sample = record->kind == RECORD_SAMPLE;

    if (!is_sample)
        group_counts_follow(&samples->group_counts, record);
    if (is_sample ? record->sample.counts.length != 0 : settles_deferred(record)) {
        samples->current = *record;
        samples->has_current = true;
        samples->next_member = 0;
        return NOTHING_YET;
    }
    if (is_sample)
        return complete_sample(samples, record, record->event);
    return record->kind == RECORD_MAP && record->in_guest ? NOTHING_YET : SOURCE_RECORD;
}

static int next_record(struct record_source *source, struct record *record, struct error *error)
{
    struct perf_samples *samples = (struct perf_samples *)source;
    int status = NOTHING_YET;

    while (status == NOTHING_YET) {
        if (samples->deferred.count > (samples->has_ended ? 0 : PERF_MAX_DEFERRED)) {
            status = release_deferred(samples, 0, NULL, record);
        } else if (samples->has_current) {
            status = samples->current.kind == RECORD_SAMPLE ? next_member(samples, record)
                                                            : settle_deferred(samples, record);
        } else if (samples->has_ended) {
            status = SOURCE_END;
        } else {
            status = samples->upstream->next(samples->upstream, record, error);
            if (status < 0)
                return status;
            samples->has_ended = status == SOURCE_END;
            status = samples->has_ended ? NOTHING_YET : admit(samples, record);
        }
    }
    return status < 0 ? error_no_memory(error) : status;
}

void perf_samples_init(struct perf_samples *samples, struct record_source *upstream,
                       const struct perf_header *header)
{
    *samples = (struct perf_samples){.source.next = next_record,
                                     .upstream = upstream,
                                     .header = header,
                                     .group_counts = group_counts_new(event_of, header)};
}

void perf_samples_destroy(struct perf_samples *samples)
{
    vec_for_each(deferred, &samples->deferred)
        buffer_free(&deferred->kernel_chain);
    vec_free(&samples->deferred);
    group_counts_free(&samples->group_counts);
    buffer_free(&samples->chain);
}
