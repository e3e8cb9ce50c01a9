/* The record source that puts perf.data's records in time order, and takes in perf's own. */
#ifndef PMC_SOURCE_PERF_DATA_ORDER_H
#define PMC_SOURCE_PERF_DATA_ORDER_H

#include "profiler/source/perf_data/stream.h"

/* Past either of these, the oldest records are passed on although earlier ones might follow. */
#define PERF_MAX_WAITING_RECORDS ((size_t)1 << 20)
#define PERF_MAX_WAITING_BYTES ((size_t)256 << 20)

struct perf_waiting {
    uint64_t time;
    uint64_t position;
    struct perf_chunk *chunk; /* NULL when the record has to be read again */
    uint32_t offset;          /* in the chunk */
    uint16_t size;
};

/* What was not passed on. */
struct perf_omissions {
    uint64_t unknown_records;
    uint64_t damaged_records;
    uint64_t stray_samples; /* their id is no event's */
    uint64_t trace_records;
    uint64_t late_records; /* passed on, but too late to be in order */
};

struct perf_order {
    struct record_source source;
    struct perf_header *header;
    struct perf_stream stream;
    VEC(struct perf_waiting) heap; /* the oldest first */
    uint64_t newest_time;
    uint64_t newest_time_of_last_round;
    uint64_t safe_time;   /* nothing older than this can still come */
    uint64_t forced_time; /* of the last record that was passed on early */
    bool has_ended;
    struct perf_chunk *lent; /* holds the record that the caller has */
    uint8_t reread[UINT16_MAX];
    struct perf_omissions omitted;
};

/* Borrows its arguments. The header grows as a pipe's records add to it. */
void perf_order_init(struct perf_order *order, const struct perf_file *file,
                     struct perf_header *header, struct progress *progress);
void perf_order_destroy(struct perf_order *order);

#endif
