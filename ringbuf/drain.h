/*
 * A thread empties the mmap rings, merges them by time, and hands the
 * records over through a lock-free queue. It never waits for the consumer: under load it first
 * shortens stacks, then drops samples, and reports those as RECORD_LOST of their event.
 * A record that cannot be decoded is reported as lost too, with NO_ID for its event.
 */
#ifndef PMC_RINGBUF_DRAIN_H
#define PMC_RINGBUF_DRAIN_H

#include "ringbuf/decode.h"

struct drain_ring {
    void *base;       /* the control page, followed by the data pages */
    size_t data_size; /* a power of two */
    int fd;           /* polled for wake-ups; it may hang up while the ring is still written to */
};

struct drain;

/*
 * Records must be stamped by one clock. The rings and the decoder are borrowed until drain_free.
 * `queue_bytes` is a cap, of 4 MiB at least: memory is taken only as a backlog builds up.
 * The thread leaves signals to the others.
 */
int drain_start(const struct drain_ring *rings, size_t ring_count,
                const struct record_decoder *decoder, size_t queue_bytes, struct drain **drain,
                struct error *error);

/*
 * From any thread: empties the rings in place of the drain's own, unless another is at it. Returns
 * true if it stopped at `deadline`, a time of monotonic_ns, with more to do.
 */
bool drain_catch_up(struct drain *drain, uint64_t deadline);

/* For one consumer at a time. The record is valid until the next call. */
enum source_status drain_next(struct drain *drain, struct record *record, int timeout_ms);

/* After SOURCE_IDLE, this descriptor becomes readable when there is more. */
int drain_ready_fd(const struct drain *drain);

/* While relaxed, the thread fetches sparse samples once a second instead of ten times. */
void drain_relax(struct drain *drain, bool is_relaxed);

/*
 * Call it once the counters are disabled, from any thread. drain_next then gives all that is
 * left, dropping nothing more, and ends.
 */
void drain_finish(struct drain *drain);

void drain_free(struct drain *drain);

#endif
