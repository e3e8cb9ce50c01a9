#include "ringbuf/ring.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int ring_init(struct ring *ring, void *base, size_t data_size)
{
    *ring = (struct ring){
        .control = base,
        .data = (const uint8_t *)base + sysconf(_SC_PAGESIZE),
        .size = (uint32_t)data_size,
        .scratch = malloc(UINT16_MAX),
    };
    ring->tail = __atomic_load_n(&ring->control->data_tail, __ATOMIC_RELAXED);
    return ring->scratch ? 0 : -ENOMEM;
}

void ring_destroy(struct ring *ring)
{
    free(ring->scratch);
    ring->scratch = NULL;
}

void ring_refresh(struct ring *ring)
{
    /* Acquire: the bytes below the head were written before the head was. */
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);

    /* A 32-bit kernel's head wraps at 4 GiB, so only the low half of the difference counts. */
    ring->unread = (uint32_t)(head - ring->tail);
}

const void *ring_peek(struct ring *ring, uint32_t *size)
{
    uint32_t offset = (uint32_t)ring->tail & (ring->size - 1);
    uint32_t until_end = ring->size - offset;
    struct perf_event_header header = {0};

    /* Records are whole words, so a header never straddles the end. */
    if (until_end >= sizeof(header))
        memcpy(&header, ring->data + offset, sizeof(header));
    if (header.size < sizeof(header) || header.size > ring->unread || ring->unread > ring->size) {
        *size = ring->unread;
        return NULL;
    }
    *size = header.size;
    if (header.size <= until_end)
        return ring->data + offset;
    memcpy(ring->scratch, ring->data + offset, until_end);
    memcpy(ring->scratch + until_end, ring->data, header.size - until_end);
    return ring->scratch;
}

void ring_advance(struct ring *ring, uint32_t size)
{
    ring->tail += size;
    ring->unread -= size;
    /* Release: our reads of those bytes end before the kernel may overwrite them. */
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}
