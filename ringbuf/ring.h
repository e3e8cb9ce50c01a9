/* The one reader of one mmap ring: look at a record, then advance past it. */
#ifndef PMC_RINGBUF_RING_H
#define PMC_RINGBUF_RING_H

#include <errno.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct ring {
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    uint32_t size;
    uint32_t unread; /* bytes from `tail` to the head, as of the last ring_refresh */
    uint64_t tail;
    uint8_t *scratch; /* holds a record that wraps around the end */
};

/* `base` is the control page, which `data_size` bytes follow. Serves all but ring_peek. */
static inline struct ring ring_over(void *base, size_t data_size)
{
    struct perf_event_mmap_page *control = base;

    return (struct ring){
        .control = control,
        .data = (const uint8_t *)base + sysconf(_SC_PAGESIZE),
        .size = (uint32_t)data_size,
        .tail = __atomic_load_n(&control->data_tail, __ATOMIC_RELAXED),
    };
}

/* As ring_over, with the scratch space that ring_peek needs. Returns 0 or -ENOMEM. */
static inline int ring_init(struct ring *ring, void *base, size_t data_size)
{
    *ring = ring_over(base, data_size);
    ring->scratch = malloc(UINT16_MAX);
    return ring->scratch ? 0 : -ENOMEM;
}

static inline void ring_destroy(struct ring *ring)
{
    free(ring->scratch);
    ring->scratch = NULL;
}

/* Takes in what the kernel has written since the last call. */
static inline void ring_refresh(struct ring *ring)
{
    /* Acquire: the bytes below the head were written before the head was. */
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);

    /* A 32-bit kernel's head wraps at 4 GiB, so only the low half of the difference counts. */
    ring->unread = (uint32_t)(head - ring->tail);
}

static inline uint32_t ring_offset(const struct ring *ring)
{
    return (uint32_t)ring->tail & (ring->size - 1);
}

/* The size of the oldest unread record; 0 when there is none, or its header is nonsense. */
static inline uint32_t ring_record_size(const struct ring *ring)
{
    struct perf_event_header header;
    uint32_t offset = ring_offset(ring);

    /* Records are whole words, so a header never straddles the end. */
    if (!ring->unread || ring->unread > ring->size || ring->size - offset < sizeof(header))
        return 0;
    memcpy(&header, ring->data + offset, sizeof(header));
    return header.size >= sizeof(header) && header.size <= ring->unread ? header.size : 0;
}

/* Copies the oldest `size` of the unread bytes. */
static inline void ring_copy(const struct ring *ring, void *to, uint32_t size)
{
    uint32_t offset = ring_offset(ring);
    uint32_t until_end = size < ring->size - offset ? size : ring->size - offset;

    memcpy(to, ring->data + offset, until_end);
    memcpy((uint8_t *)to + until_end, ring->data, size - until_end);
}

/*
 * The oldest of the unread records, of which there must be one, valid until ring_advance.
 * NULL when its header is nonsense: `size` then covers all unread bytes.
 */
static inline const void *ring_peek(struct ring *ring, uint32_t *size)
{
    *size = ring_record_size(ring);
    if (!*size) {
        *size = ring->unread;
        return NULL;
    }
    if (*size <= ring->size - ring_offset(ring))
        return ring->data + ring_offset(ring);
    ring_copy(ring, ring->scratch, *size);
    return ring->scratch;
}

/* Gives `size` bytes back to the kernel. */
static inline void ring_advance(struct ring *ring, uint32_t size)
{
    ring->tail += size;
    ring->unread -= size;
    /* Release: our reads of those bytes end before the kernel may overwrite them. */
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

#endif
