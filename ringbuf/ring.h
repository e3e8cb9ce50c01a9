/* The one reader of one mmap ring: look at a record, then advance past it. */
#ifndef PMC_RINGBUF_RING_H
#define PMC_RINGBUF_RING_H

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

struct ring {
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    uint32_t size;
    uint32_t unread; /* bytes from `tail` to the head, as of the last ring_refresh */
    uint64_t tail;
    uint8_t *scratch; /* holds a record that wraps around the end */
};

/* `base` is the control page, which `data_size` bytes follow. Returns 0 or -ENOMEM. */
int ring_init(struct ring *ring, void *base, size_t data_size);
void ring_destroy(struct ring *ring);

/* Takes in what the kernel has written since the last call. */
void ring_refresh(struct ring *ring);

/*
 * The oldest of the unread records, of which there must be one, valid until ring_advance.
 * NULL when its header is nonsense: `size` then covers all unread bytes.
 */
const void *ring_peek(struct ring *ring, uint32_t *size);

/* Gives `size` bytes back to the kernel. */
void ring_advance(struct ring *ring, uint32_t size);

#endif
