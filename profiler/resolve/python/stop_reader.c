/*
 * The walk may run in the tracer, which is another process. The two share one mapping, with no
 * lock: the recorder may be suspended or killed at any time, and must not hold up a stopped thread.
 */
#include "profiler/resolve/python/stop_reader.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "profiler/resolve/python/namespaces.h"
#include "profiler/resolve/python/walk.h"

#define MAX_PROCESSES 4096
#define RING_BYTES (2U << 20) /* a power of two, so that positions may wrap around */

/* The thread waits while we read, and frames and code objects lie close together. */
#define BLOCK_BYTES 2048
#define BLOCK_COUNT 32

struct memory_block {
    uint64_t address; /* 0 for none */
    uint8_t bytes[BLOCK_BYTES];
};

/* Its pages cost nothing until a Python is seen. */
struct stop_reader {
    struct python_reader reader;
    struct pid_namespace our_namespace;

    /*
     * The recorder's to write. It stores a pid with release, after the target. The tracer may still
     * copy a target that is being replaced; that describes no process, and so finds no thread.
     */
    _Atomic uint32_t slots_used;
    _Atomic int32_t pids[MAX_PROCESSES]; /* 0 in a free slot */
    struct python_target targets[MAX_PROCESSES];

    /*
     * Messages, each after its 32-bit size. Each side stores its position with release and loads
     * the other's with acquire, so bytes are written before they are read, and read before reuse.
     */
    _Atomic uint32_t written, read;
    uint8_t ring[RING_BYTES];
    uint8_t fetched[sizeof(struct python_code_message)]; /* the largest message */

    /* The tracer's own. */
    struct python_walk walk;
    struct walk_cache cache;
    struct memory_block blocks[BLOCK_COUNT]; /* valid during one stop */
};

_Static_assert(sizeof(struct python_stack_message) <= sizeof(struct python_code_message),
               "every message fits into `fetched`");

static struct stop_reader *reader_of(struct python_walk *walk)
{
    return (struct stop_reader *)(void *)((char *)walk - offsetof(struct stop_reader, walk));
}

static bool read_memory(int32_t tid, void *to, size_t size, uint64_t address)
{
    struct iovec ours = {to, size}, theirs = {(void *)(uintptr_t)address, size};

    return (uintptr_t)address == address &&
           process_vm_readv(tid, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

WALK_INLINE bool walk_read(struct python_walk *walk, void *to, uint32_t size, uint64_t address)
{
    uint64_t offset = address % BLOCK_BYTES, start = address - offset;
    struct memory_block *block = &reader_of(walk)->blocks[address / BLOCK_BYTES % BLOCK_COUNT];

    if (!start || offset + size > BLOCK_BYTES)
        return start && read_memory(walk->stack.tid, to, size, address);
    if (block->address != start)
        block->address = read_memory(walk->stack.tid, block->bytes, BLOCK_BYTES, start) ? start : 0;
    if (block->address)
        memcpy(to, block->bytes + offset, size);
    return block->address;
}

static uint32_t bytes_before_wrap(uint32_t position, uint32_t size)
{
    uint32_t room = RING_BYTES - position % RING_BYTES;

    return size < room ? size : room;
}

/* These two return the position after the bytes. */
static uint32_t put(struct stop_reader *reader, uint32_t position, const void *bytes, uint32_t size)
{
    uint32_t first = bytes_before_wrap(position, size);

    memcpy(reader->ring + position % RING_BYTES, bytes, first);
    memcpy(reader->ring, (const uint8_t *)bytes + first, size - first);
    return position + size;
}

static uint32_t take(const struct stop_reader *reader, uint32_t position, void *bytes,
                     uint32_t size)
{
    uint32_t first = bytes_before_wrap(position, size);

    memcpy(bytes, reader->ring + position % RING_BYTES, first);
    memcpy((uint8_t *)bytes + first, reader->ring, size - first);
    return position + size;
}

WALK_INLINE bool walk_send(struct python_walk *walk, void *message, uint32_t size)
{
    struct stop_reader *reader = reader_of(walk);
    uint32_t position = atomic_load_explicit(&reader->written, memory_order_relaxed);
    uint32_t used = position - atomic_load_explicit(&reader->read, memory_order_acquire);

    if (used + sizeof(size) + size > RING_BYTES)
        return false;
    position = put(reader, put(reader, position, &size, sizeof(size)), message, size);
    atomic_store_explicit(&reader->written, position, memory_order_release);
    return true;
}

/* MAX_PROCESSES if there is none. */
static uint32_t slot_of(struct stop_reader *reader, int32_t pid)
{
    uint32_t used = atomic_load_explicit(&reader->slots_used, memory_order_relaxed);

    for (uint32_t slot = 0; slot < used; slot++)
        if (atomic_load_explicit(&reader->pids[slot], memory_order_acquire) == pid)
            return slot;
    return MAX_PROCESSES;
}

static bool read_stopped_thread(void *context, int32_t pid, int32_t tid, uint64_t time)
{
    struct stop_reader *reader = context;
    struct python_walk *walk = &reader->walk;
    uint32_t slot = slot_of(reader, pid);

    if (slot == MAX_PROCESSES)
        return false;
    walk->target = reader->targets[slot];
    for (size_t i = 0; i < BLOCK_COUNT; i++)
        reader->blocks[i].address = 0;

    bool is_contained = walk->target.pid_namespace.inode != reader->our_namespace.inode;
    walk_begin(walk, &reader->cache, pid, tid,
               is_contained ? tid_in_own_namespace(tid) : (uint32_t)tid, time);
    for (int i = 0; i < WALK_MAX_THREADS && walk_seek_thread(walk, &reader->cache); i++)
        continue;
    while (walk_next_frame(walk, &reader->cache))
        continue;
    walk_end(walk, &reader->cache);
    return true;
}

/* If the table is full, this process's samples are counted as having no Python frames. */
static int watch(struct python_reader *base, int32_t pid, const struct python_target *target,
                 struct error *error)
{
    struct stop_reader *reader = (struct stop_reader *)base;
    uint32_t slot = slot_of(reader, pid);

    (void)error;
    if (slot == MAX_PROCESSES)
        slot = slot_of(reader, 0);
    if (slot == MAX_PROCESSES && reader->slots_used < MAX_PROCESSES)
        slot = reader->slots_used++;
    if (slot < MAX_PROCESSES) {
        reader->targets[slot] = *target;
        atomic_store_explicit(&reader->pids[slot], pid, memory_order_release);
    }
    return 0;
}

static void forget(struct python_reader *base, int32_t pid)
{
    struct stop_reader *reader = (struct stop_reader *)base;
    uint32_t slot = slot_of(reader, pid);

    if (slot < MAX_PROCESSES)
        atomic_store_explicit(&reader->pids[slot], 0, memory_order_relaxed);
}

static int fetch(struct python_reader *base, python_receiver *receive, void *context)
{
    struct stop_reader *reader = (struct stop_reader *)base;
    uint32_t end = atomic_load_explicit(&reader->written, memory_order_acquire);
    uint32_t position = atomic_load_explicit(&reader->read, memory_order_relaxed);
    int result = 0;

    while (position != end && !result) {
        uint32_t size;

        position = take(reader, position, &size, sizeof(size));
        position = take(reader, position, reader->fetched, size);
        result = receive(context, cursor_over(reader->fetched, size));
    }
    atomic_store_explicit(&reader->read, position, memory_order_release);
    return result;
}

static void free_reader(struct python_reader *reader)
{
    munmap(reader, sizeof(struct stop_reader));
}

struct python_reader *python_stop_reader_new(struct stop_hook *hook)
{
    static const struct python_reader_ops ops = {watch, forget, fetch, free_reader};
    struct stop_reader *reader =
        mmap(NULL, sizeof(*reader), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (reader == MAP_FAILED)
        return NULL;
    reader->reader.ops = &ops;
    reader->our_namespace = pid_namespace_of(0);
    *hook = (struct stop_hook){read_stopped_thread, reader};
    return &reader->reader;
}
