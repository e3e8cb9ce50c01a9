#include "profiler/event/side_ring.h"

#include <unistd.h>

size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

int side_ring_open(struct side_ring *ring, const struct open_request *owner, size_t data_size,
                   int *map_failure, struct error *error)
{
    *ring = (struct side_ring){.data_size = data_size, .fd = open_request(owner)};
    if (ring->fd < 0)
        return diagnose_open(owner, ring->fd, error);

    int result = kernel->map(ring->fd, page_size() + data_size, &ring->base);
    if (map_failure)
        *map_failure = result;
    if (!result)
        return 0;
    kernel->close(ring->fd);
    return diagnose_map(result, data_size, error);
}

int side_ring_connect(const struct side_ring *ring, int fd, struct error *error)
{
    int result = kernel->control(fd, PERF_EVENT_IOC_SET_OUTPUT, (uintptr_t)ring->fd);

    if (result < 0)
        return error_set(error, -result,
                         "the kernel refuses to connect a counter to its ring (%s); "
                         "'pmcprof doctor' tries each step",
                         strerror(-result));
    return 0;
}

static void copy_out(const struct side_ring *ring, uint64_t position, void *to, size_t size)
{
    const uint8_t *data = (const uint8_t *)ring->base + page_size();

    for (size_t i = 0; i < size; i++)
        ((uint8_t *)to)[i] = data[(position + i) & (ring->data_size - 1)];
}

static uint32_t unread_bytes(const struct side_ring *ring)
{
    const struct perf_event_mmap_page *control = ring->base;

    /* Acquire: the records before the head are complete. A 32-bit kernel's head wraps early. */
    return (uint32_t)(__atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE) - control->data_tail);
}

bool side_ring_is_full(const struct side_ring *ring)
{
    return unread_bytes(ring) + sizeof(struct side_record) > ring->data_size;
}

bool side_ring_next(const struct side_ring *ring, struct side_record *record)
{
    struct perf_event_mmap_page *control = ring->base;
    uint64_t tail = control->data_tail;
    uint32_t available = unread_bytes(ring);

    if (available < sizeof(record->header))
        return false;
    copy_out(ring, tail, &record->header, sizeof(record->header));
    if (record->header.size < sizeof(record->header) || record->header.size > available)
        return false;

    size_t size = record->header.size - sizeof(record->header);
    if (size > sizeof(record->bytes))
        size = sizeof(record->bytes);
    copy_out(ring, tail + sizeof(record->header), record->bytes, size);
    record->body = cursor_over(record->bytes, size);
    /* Release: the copy is done before the kernel may reuse the space. */
    __atomic_store_n(&control->data_tail, tail + record->header.size, __ATOMIC_RELEASE);
    return true;
}

void side_ring_close(const struct side_ring *ring)
{
    kernel->unmap(ring->base, page_size() + ring->data_size);
    kernel->close(ring->fd);
}
