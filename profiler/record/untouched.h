/*
 * The kernel's copy of a stack stops at a page that would fault. On ARM, that is each page that a
 * forked child has yet to touch. Such a page is read from the live process instead. The bytes serve
 * only later samples whose copy stops there too: the thread has then still not returned through it.
 */
#ifndef PMC_RECORD_UNTOUCHED_H
#define PMC_RECORD_UNTOUCHED_H

#include "internal/buffer.h"
#include "ringbuf/record.h"

/* One thread's. A zeroed one is empty. */
struct untouched_stack {
    uint8_t *bytes; /* from `start` to `end` */
    uint64_t start, end;
    uint64_t first_page; /* those before it have been touched since */
    uint64_t read_at;
};

/* Shared by all threads. Zero it. */
struct untouched_pool {
    size_t bytes_held;
    struct buffer completed; /* the result of untouched_complete */
};

/* Call it for each of the thread's samples, with the address at which its copy starts. */
void untouched_note(struct untouched_stack *stack, const struct record *record, uint64_t sp);

/*
 * For a sample whose copy ran out. Returns whether `pool->completed` now holds a longer copy.
 * If not, it may read the process for the sake of the next sample.
 */
bool untouched_complete(struct untouched_pool *pool, struct untouched_stack *stack,
                        const struct record *record, uint64_t sp);

void untouched_free(struct untouched_pool *pool, struct untouched_stack *stack);

#endif
