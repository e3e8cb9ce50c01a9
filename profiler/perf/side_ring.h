/*
 * A ring that belongs to a dummy event of its own, so that it outlives every thread that writes
 * to it. Samples are decoded by ringbuf/; this layer copies out the few small records it needs.
 */
#ifndef PMC_PERF_SIDE_RING_H
#define PMC_PERF_SIDE_RING_H

#include "internal/cursor.h"
#include "profiler/perf/diagnosis.h"

struct side_ring {
    void *base;
    size_t data_size;
    int fd;
};

struct side_record {
    struct perf_event_header header;
    struct cursor body; /* over `bytes`; a longer record is cut */
    uint8_t bytes[72];
};

size_t page_size(void);

/* Opens `owner` and maps its ring. `map_failure`, if given, receives the errno of the mmap. */
int side_ring_open(struct side_ring *ring, const struct open_request *owner, size_t data_size,
                   int *map_failure, struct error *error);

/* Sends a counter's records here. It must be on the ring's CPU, and use its clock. */
int side_ring_connect(const struct side_ring *ring, int fd, struct error *error);

/* The kernel reports a loss only with its next record; until then a full ring is the only sign. */
bool side_ring_is_full(const struct side_ring *ring);

/* Takes the oldest record; false when there is none. */
bool side_ring_next(const struct side_ring *ring, struct side_record *record);

void side_ring_close(const struct side_ring *ring);

#endif
