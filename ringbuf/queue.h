/*
 * A lock-free queue of variable-sized entries, for one producer thread and one consumer thread.
 * It is a chain of blocks that are reused as soon as they have been read, so that the memory it
 * touches follows the largest backlog and not the traffic.
 */
#ifndef PMC_RINGBUF_QUEUE_H
#define PMC_RINGBUF_QUEUE_H

#include <stddef.h>

#define QUEUE_BLOCK_BYTES ((size_t)256 * 1024)
#define QUEUE_MAX_ENTRY_BYTES (QUEUE_BLOCK_BYTES / 2)

struct queue;

/* NULL when memory runs out. */
struct queue *queue_new(void);
void queue_free(struct queue *queue);

/* For the producer: how many blocks hold entries that are not yet popped. At least 1. */
size_t queue_blocks_in_use(struct queue *queue);

/*
 * For the producer: room for an entry, aligned to 8 bytes, which queue_push then publishes.
 * NULL when that would put more than `max_blocks` in use, or when memory runs out.
 */
void *queue_reserve(struct queue *queue, size_t size, size_t max_blocks);
void queue_push(struct queue *queue);

/* For the consumer: the oldest entry, valid until queue_pop, or NULL. */
const void *queue_peek(struct queue *queue);
void queue_pop(struct queue *queue);

#endif
