/* The kernel's side of a ring, for tests and benchmarks. */
#ifndef PMC_TESTS_FAKE_RING_H
#define PMC_TESTS_FAKE_RING_H

#include <sys/mman.h>
#include <unistd.h>

#include "internal/buffer.h"
#include "ringbuf/drain.h"

struct fake_ring {
    struct drain_ring ring;
    struct perf_event_mmap_page *control;
    uint8_t *data;
    uint64_t head;
    bool is_32_bit; /* the head that it shows wraps at 4 GiB */
};

static inline size_t fake_ring_mapped_size(size_t data_size)
{
    return (size_t)sysconf(_SC_PAGESIZE) + data_size;
}

/* It has no descriptor, which the reader takes for one that hung up. */
static inline struct fake_ring fake_ring_new(size_t data_size, uint64_t position)
{
    size_t size = fake_ring_mapped_size(data_size);
    uint8_t *base = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (base == MAP_FAILED)
        abort();

    struct fake_ring fake = {
        .ring = {.base = base, .data_size = data_size, .fd = -1},
        .control = (struct perf_event_mmap_page *)base,
        .data = base + size - data_size,
        .head = position,
    };
    fake.control->data_head = fake.control->data_tail = position;
    return fake;
}

static inline void fake_ring_free(struct fake_ring *fake)
{
    munmap(fake->ring.base, fake_ring_mapped_size(fake->ring.data_size));
}

static inline size_t fake_ring_unread(const struct fake_ring *fake)
{
    return (uint32_t)(fake->head - __atomic_load_n(&fake->control->data_tail, __ATOMIC_ACQUIRE));
}

/* Puts bytes at `offset` from the head, where the reader does not look yet. */
static inline void fake_ring_put(struct fake_ring *fake, size_t offset, const void *bytes,
                                 size_t size)
{
    size_t at = (size_t)(fake->head + offset) & (fake->ring.data_size - 1);
    size_t first = size < fake->ring.data_size - at ? size : fake->ring.data_size - at;

    memcpy(fake->data + at, bytes, first);
    memcpy(fake->data, (const uint8_t *)bytes + first, size - first);
}

static inline void fake_ring_publish(struct fake_ring *fake, size_t size)
{
    fake->head += size;
    __atomic_store_n(&fake->control->data_head, fake->is_32_bit ? (uint32_t)fake->head : fake->head,
                     __ATOMIC_RELEASE);
}

/* False when the record does not fit. */
static inline bool fake_ring_write(struct fake_ring *fake, const struct buffer *record)
{
    if (fake_ring_unread(fake) + record->size >= fake->ring.data_size)
        return false;
    fake_ring_put(fake, 0, record->bytes, record->size);
    fake_ring_publish(fake, record->size);
    return true;
}

/* Building a record: begin, add its fields, end. */
static inline void fake_record_begin(struct buffer *record, uint32_t type, uint16_t misc)
{
    record->size = 0;
    buffer_uint(record, type, 4);
    buffer_uint(record, misc, 4);
}

static inline void fake_record_words(struct buffer *record, const uint64_t *words, size_t size)
{
    buffer_append(record, words, size);
}

#define FAKE_WORDS(record, ...) \
    fake_record_words(record, (const uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

/* Two 32-bit fields in one word. */
#define FAKE_PAIR(first, second) ((uint32_t)(first) | (uint64_t)(second) << 32)

static inline void fake_record_string(struct buffer *record, const char *text)
{
    buffer_append_text(record, text);
    buffer_uint(record, 0, 8 - strlen(text) % 8);
}

/* For a record whose other bytes are put into the ring separately. */
static inline void fake_record_end_at(struct buffer *record, size_t whole_size)
{
    uint16_t size = (uint16_t)whole_size;

    if (record->failed)
        abort();
    memcpy(record->bytes + offsetof(struct perf_event_header, size), &size, sizeof(size));
}

static inline void fake_record_end(struct buffer *record)
{
    fake_record_end_at(record, record->size);
}

#endif
