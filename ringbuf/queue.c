#include "ringbuf/queue.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

#include "internal/prefetch.h"

#define BLOCK_WORDS (QUEUE_BLOCK_BYTES / sizeof(uint64_t))
#define CACHE_LINE 64
#define PREFETCHED_WORDS 96

/* An entry is a word with its length in words, that one included, and then its bytes. */
struct block {
    _Atomic(struct block *) next; /* set once `filled` is final */
    atomic_size_t filled;         /* in words */
    struct block *next_spare;
    uint64_t words[BLOCK_WORDS];
};

struct queue {
    /* The producer's. The chain runs from `oldest` through `reading` to `writing`. */
    struct block *oldest, *writing;
    struct block *spares; /* last in, first out: the warmest is used first */
    size_t blocks_in_use;
    size_t write_at;
    char apart[CACHE_LINE];
    /* The consumer's. */
    _Atomic(struct block *) reading;
    size_t read_at, read_limit;
};

static struct block *take_block(struct queue *queue)
{
    struct block *block = queue->spares ? queue->spares : malloc(sizeof(*block));

    if (!block)
        return NULL;
    if (queue->spares)
        queue->spares = block->next_spare;
    atomic_init(&block->next, NULL);
    atomic_init(&block->filled, 0);
    queue->blocks_in_use++;
    return block;
}

struct queue *queue_new(void)
{
    struct queue *queue = calloc(1, sizeof(*queue));
    struct block *first = queue ? take_block(queue) : NULL;

    if (!first) {
        free(queue);
        return NULL;
    }
    queue->oldest = queue->writing = first;
    atomic_init(&queue->reading, first);
    return queue;
}

void queue_free(struct queue *queue)
{
    if (!queue)
        return;
    for (struct block *block = queue->oldest, *next; block; block = next) {
        next = atomic_load_explicit(&block->next, memory_order_relaxed);
        free(block);
    }
    for (struct block *block = queue->spares, *next; block; block = next) {
        next = block->next_spare;
        free(block);
    }
    free(queue);
}

size_t queue_blocks_in_use(struct queue *queue)
{
    /* Acquire: the consumer has finished with every block before this one. */
    const struct block *reading = atomic_load_explicit(&queue->reading, memory_order_acquire);

    while (queue->oldest != reading) {
        struct block *block = queue->oldest;

        queue->oldest = atomic_load_explicit(&block->next, memory_order_relaxed);
        block->next_spare = queue->spares;
        queue->spares = block;
        queue->blocks_in_use--;
    }
    return queue->blocks_in_use;
}

void *queue_reserve(struct queue *queue, size_t size, size_t max_blocks)
{
    size_t words = 1 + (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
    size_t blocks_needed = words > BLOCK_WORDS - queue->write_at;

    if (size > QUEUE_MAX_ENTRY_BYTES || queue_blocks_in_use(queue) + blocks_needed > max_blocks)
        return NULL;
    if (blocks_needed) {
        struct block *block = take_block(queue);

        if (!block)
            return NULL;
        /* Release: the new block is empty, and the old one complete, before the link shows. */
        atomic_store_explicit(&queue->writing->next, block, memory_order_release);
        queue->writing = block;
        queue->write_at = 0;
    }
    queue->writing->words[queue->write_at] = words;
    return &queue->writing->words[queue->write_at + 1];
}

void queue_push(struct queue *queue)
{
    queue->write_at += (size_t)queue->writing->words[queue->write_at];
    /* Release: the entry is written before it is counted. */
    atomic_store_explicit(&queue->writing->filled, queue->write_at, memory_order_release);
}

const void *queue_peek(struct queue *queue)
{
    struct block *block = atomic_load_explicit(&queue->reading, memory_order_relaxed);

    while (queue->read_at == queue->read_limit) {
        /* In this order: once there is a next block, the count that follows is the final one. */
        struct block *next = atomic_load_explicit(&block->next, memory_order_acquire);

        queue->read_limit = atomic_load_explicit(&block->filled, memory_order_acquire);
        if (queue->read_at < queue->read_limit)
            break;
        if (!next)
            return NULL;
        /* Release: our reads of the old block end before the producer reuses it. */
        atomic_store_explicit(&queue->reading, next, memory_order_release);
        block = next;
        queue->read_at = queue->read_limit = 0;
    }

    /* The start of the next entry arrives from the producer's CPU while this one is worked on. */
    size_t next_at = queue->read_at + (size_t)block->words[queue->read_at];
    size_t left = queue->read_limit - next_at;
    prefetch_bytes(block->words + next_at,
                   (left < PREFETCHED_WORDS ? left : PREFETCHED_WORDS) * sizeof(uint64_t));
    return &block->words[queue->read_at + 1];
}

void queue_pop(struct queue *queue)
{
    const struct block *block = atomic_load_explicit(&queue->reading, memory_order_relaxed);

    queue->read_at += (size_t)block->words[queue->read_at];
}
