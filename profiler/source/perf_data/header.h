/*
 * What a perf.data file says about itself: its events, the machine and the build ids. A file has
 * this in its header and after its records. A pipe sends it as records, and may add to it later.
 */
#ifndef PMC_SOURCE_PERF_DATA_HEADER_H
#define PMC_SOURCE_PERF_DATA_HEADER_H

#include "internal/cursor.h"
#include "internal/vec.h"
#include "ringbuf/decode.h"

#define PERF_MAX_EVENTS 8192
#define PERF_MAX_IDS (1U << 22)
#define PERF_MAX_SECTION_BYTES (64U << 20)

struct perf_event {
    struct perf_event_attr attr; /* cut or zero-filled to our size */
    char *name;                  /* NULL when the recording has none */
};

struct perf_build_id {
    char *path;
    uint8_t bytes[20];
    uint8_t size; /* 0 when the path has several, or the id is not to be believed */
};

enum perf_text {
    PERF_TEXT_HOST,
    PERF_TEXT_KERNEL,
    PERF_TEXT_VERSION,
    PERF_TEXT_ARCH,
    PERF_TEXT_CPU,
    PERF_TEXT_COMMAND,
    PERF_TEXT_COUNT,
};

struct perf_header {
    bool is_pipe;
    uint64_t data_offset;
    uint64_t data_size; /* 0 in a pipe, and when the writer never finished */

    VEC(struct perf_event) events;
    struct record_decoder *decoder; /* numbers the events as above */
    size_t id_count;

    char *texts[PERF_TEXT_COUNT]; /* NULL where unknown */
    uint32_t cpu_count;
    uint64_t start_time; /* nanoseconds since 1970, or 0 */
    VEC(struct perf_build_id) build_ids;
    struct hash_index build_id_index;

    bool is_directory_part;
    bool holds_counts; /* made by perf stat record */
    uint32_t unknown_features;
    uint32_t unreadable_features; /* cut off or damaged */
};

/* Returns 0 or -ENOMEM. */
int perf_header_init(struct perf_header *header);
void perf_header_destroy(struct perf_header *header);

/* Both return 0, -ENOMEM, -EBADMSG, or -E2BIG past a limit. */
int perf_header_add_event(struct perf_header *header, struct cursor attr, struct cursor ids);
int perf_header_add_attr_record(struct perf_header *header, struct cursor body);

/* The rest count what they cannot make sense of, and return 0 or -ENOMEM. */

/* Whether perf_header_add_feature looks at the feature's bytes at all. */
bool perf_feature_is_used(uint64_t feature);
int perf_header_add_feature(struct perf_header *header, uint64_t feature, struct cursor bytes);
int perf_header_add_build_id(struct perf_header *header, uint16_t misc, struct cursor body);
int perf_header_add_event_type(struct perf_header *header, struct cursor entry);
int perf_header_update_event(struct perf_header *header, struct cursor body);

/* NULL when the path has none, or several. */
const struct perf_build_id *perf_header_build_id(const struct perf_header *header,
                                                 const char *path);

#endif
