#include "profiler/source/timer/channel.h"

#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

struct channel {
    /*
     * Offsets into the ring, which is empty when they are equal. Each side stores its own with
     * release and loads the other's with acquire, so an entry is whole before it is read, and has
     * been read before it is overwritten.
     */
    _Atomic uint32_t head, tail;
    uint32_t size;
    int ready_fd;
    _Alignas(struct channel_entry) uint8_t ring[];
};

struct channel *channel_new(size_t ring_bytes)
{
    struct channel *channel = mmap(NULL, sizeof(*channel) + ring_bytes, PROT_READ | PROT_WRITE,
                                   MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (channel == MAP_FAILED)
        return NULL;
    channel->size = (uint32_t)ring_bytes;
    channel->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (channel->ready_fd >= 0)
        return channel;
    munmap(channel, sizeof(*channel) + ring_bytes);
    return NULL;
}

void channel_free(struct channel *channel)
{
    if (!channel)
        return;
    close(channel->ready_fd);
    munmap(channel, sizeof(*channel) + channel->size);
}

int channel_ready_fd(const struct channel *channel)
{
    return channel->ready_fd;
}

void channel_wake(struct channel *channel)
{
    eventfd_write(channel->ready_fd, 1);
}

static struct channel_entry *entry_at(struct channel *channel, uint32_t offset)
{
    return (struct channel_entry *)(void *)(channel->ring + offset);
}

static const void *place(uint8_t **room, const void *bytes, size_t size)
{
    const void *copy = bytes ? memcpy(*room, bytes, size) : NULL;

    *room += size;
    return copy;
}

static size_t registers_size(const struct record_sample *sample)
{
    return (size_t)__builtin_popcountll(sample->register_mask) * sizeof(uint64_t);
}

static size_t payload_size(const struct record *record)
{
    if (record->kind == RECORD_SAMPLE)
        return registers_size(&record->sample) + record->sample.stack_size;
    if (record->kind == RECORD_MAP)
        return strlen(record->map.path) + 1;
    return record->kind == RECORD_NAME ? strlen(record->name.text) + 1 : 0;
}

static void copy_payload(struct record *record, uint8_t *room)
{
    struct record_sample *sample = &record->sample;

    if (record->kind == RECORD_SAMPLE) {
        sample->registers = place(&room, sample->registers, registers_size(sample));
        sample->stack = place(&room, sample->stack, sample->stack_size);
    } else if (record->kind == RECORD_MAP) {
        record->map.path = place(&room, record->map.path, payload_size(record));
    } else if (record->kind == RECORD_NAME) {
        record->name.text = place(&room, record->name.text, payload_size(record));
    }
}

bool channel_push(struct channel *channel, const struct channel_entry *entry)
{
    uint32_t head = atomic_load_explicit(&channel->head, memory_order_relaxed);
    uint32_t tail = atomic_load_explicit(&channel->tail, memory_order_acquire);
    uint32_t used = (head + channel->size - tail) % channel->size;
    uint32_t size = (uint32_t)(sizeof(*entry) + payload_size(&entry->record) + 7) & ~7U;
    /* Room for the mark that says to start over is always left at the end. */
    uint32_t skipped = head + size + sizeof(*entry) > channel->size ? channel->size - head : 0;
    /* The last eighth is kept for the records that name the samples. */
    uint32_t limit = channel->size - (entry->record.kind == RECORD_SAMPLE ? channel->size / 8 : 0);

    if (used + skipped + size >= limit)
        return false;
    if (skipped) {
        entry_at(channel, head)->size = 0;
        head = 0;
    }

    struct channel_entry *copy = entry_at(channel, head);
    *copy = *entry;
    copy->size = size;
    copy_payload(&copy->record, (uint8_t *)(copy + 1));
    atomic_store_explicit(&channel->head, head + size, memory_order_release);
    if (used > channel->size / 8)
        channel_wake(channel);
    return true;
}

const struct channel_entry *channel_peek(struct channel *channel)
{
    uint32_t tail = atomic_load_explicit(&channel->tail, memory_order_relaxed);
    eventfd_t ignored;

    /* Cleared before the second look, so that no wake-up for a later entry is lost. */
    if (tail == atomic_load_explicit(&channel->head, memory_order_acquire))
        eventfd_read(channel->ready_fd, &ignored);
    if (tail == atomic_load_explicit(&channel->head, memory_order_acquire))
        return NULL;
    if (entry_at(channel, tail)->size)
        return entry_at(channel, tail);
    atomic_store_explicit(&channel->tail, 0, memory_order_release);
    return entry_at(channel, 0);
}

void channel_pop(struct channel *channel)
{
    uint32_t tail = atomic_load_explicit(&channel->tail, memory_order_relaxed);

    atomic_store_explicit(&channel->tail, tail + entry_at(channel, tail)->size,
                          memory_order_release);
}
