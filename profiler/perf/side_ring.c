#include "profiler/perf/side_ring.h"

#include "ringbuf/ring.h"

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

    int result = perf_syscalls->map(ring->fd, page_size() + data_size, &ring->base);
    if (map_failure)
        *map_failure = result;
    if (!result)
        return 0;
    perf_syscalls->close(ring->fd);
    return diagnose_map(result, data_size, error);
}

int side_ring_connect(const struct side_ring *ring, int fd, struct error *error)
{
    int result = perf_syscalls->control(fd, PERF_EVENT_IOC_SET_OUTPUT, (uintptr_t)ring->fd);

    if (result < 0)
        return error_set(error, -result,
                         "the kernel refuses to connect a counter to its ring (%s); "
                         "'pmcprof doctor' tries each step",
                         strerror(-result));
    return 0;
}

static struct ring reader_of(const struct side_ring *ring)
{
    struct ring reader = ring_over(ring->base, ring->data_size);

    ring_refresh(&reader);
    return reader;
}

bool side_ring_is_full(const struct side_ring *ring)
{
    return reader_of(ring).unread + sizeof(struct side_record) > ring->data_size;
}

bool side_ring_next(const struct side_ring *ring, struct side_record *record)
{
    struct ring reader = reader_of(ring);
    uint32_t size = ring_record_size(&reader);
    uint32_t kept = size < sizeof(record->bytes) ? size : sizeof(record->bytes);

    if (!size)
        return false;
    ring_copy(&reader, record->bytes, kept);
    ring_advance(&reader, size);
    memcpy(&record->header, record->bytes, sizeof(record->header));
    record->body =
        cursor_over(record->bytes + sizeof(record->header), kept - sizeof(record->header));
    return true;
}

void side_ring_close(const struct side_ring *ring)
{
    perf_syscalls->unmap(ring->base, page_size() + ring->data_size);
    perf_syscalls->close(ring->fd);
}
