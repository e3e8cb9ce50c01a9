/*
 * A record source over another, which turns the kinds of sample that only perf asks for into plain
 * ones: a group's becomes one for each member, and deferred and LBR call chains are joined in.
 */
#ifndef PMC_SOURCE_PERF_DATA_SAMPLES_H
#define PMC_SOURCE_PERF_DATA_SAMPLES_H

#include "internal/buffer.h"
#include "profiler/source/groups/group_counts.h"
#include "profiler/source/perf_data/header.h"

/* Beyond this many samples that wait for their user part, the oldest goes on without it. */
#define PERF_MAX_DEFERRED 4096

struct perf_deferred {
    struct record record;
    struct buffer kernel_chain;
};

struct perf_samples {
    struct record_source source;
    struct record_source *upstream;
    const struct perf_header *header;

    struct record current; /* upstream's last record, while more has to be made of it */
    bool has_current;
    uint16_t next_member;
    struct group_counts group_counts;
    VEC(struct perf_deferred) deferred; /* the oldest first */
    struct buffer chain;                /* of the sample that the caller has */
    bool has_ended;

    uint64_t guest_samples;
};

void perf_samples_init(struct perf_samples *samples, struct record_source *upstream,
                       const struct perf_header *header);
void perf_samples_destroy(struct perf_samples *samples);

#endif
