/* Reads several rings as one stream in time order, in place and pass by pass. */
#ifndef PMC_RINGBUF_MERGE_H
#define PMC_RINGBUF_MERGE_H

#include "ringbuf/decode.h"
#include "ringbuf/ring.h"

struct merge_lane {
    struct ring ring;
    struct record record; /* the ring's oldest, while the lane is in the heap */
    uint32_t record_size;
    uint32_t due;         /* bytes that the current pass has yet to yield */
    uint32_t backlog;     /* bytes that were unread when it began */
    uint32_t first_tail;  /* where it began */
    bool was_full;        /* the kernel may have lacked room, since the pass before */
    bool carries_samples; /* it has held at least one */
};

struct merge {
    const struct record_decoder *decoder;
    struct merge_lane *lanes;
    size_t lane_count;
    struct merge_lane **heap; /* the lanes that hold a record, the oldest first */
    size_t heap_count;
    size_t lanes_due;
    uint64_t undecodable; /* records that were skipped; the caller may reset it */
    bool at_gap; /* a full ring without samples has been read to its end; the caller resets it */
};

/* These two return 0 or -ENOMEM. Each lane needs its ring before the first pass. */
int merge_init(struct merge *merge, size_t lane_count, const struct record_decoder *decoder);
int merge_attach(struct merge_lane *lane, void *base, size_t data_size);
void merge_destroy(struct merge *merge);

/* A pass yields every record that was written before it began, and a few later ones. */
void merge_begin_pass(struct merge *merge);

/* The pass's next record, valid until merge_advance, or NULL at its end. */
const struct record *merge_peek(const struct merge *merge);
void merge_advance(struct merge *merge);

#endif
