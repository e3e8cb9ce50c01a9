/*
 * The kernel's copy of a stack stops at a page that would fault. On ARM, that is each page that a
 * forked child has yet to touch. Such a page is read from the live process instead. The bytes serve
 * only later samples whose copy stops there too: the thread has then still not returned through it.
 */
#ifndef PMC_RESOLVE_UNCOPIED_PAGES_H
#define PMC_RESOLVE_UNCOPIED_PAGES_H

#include "internal/buffer.h"
#include "ringbuf/record.h"

/* One thread's. A zeroed one is empty. */
struct uncopied_stack {
    uint8_t *bytes; /* from `start` to `end` */
    uint64_t start, end;
    uint64_t first_page; /* those before it have been touched since */
    uint64_t read_at;
};

/* Shared by all threads. Zero it. */
struct uncopied_pool {
    size_t bytes_held;
    bool was_refused;        /* in uncopied_pages_forestall, which then tries no more */
    struct buffer completed; /* the result of uncopied_pages_complete */
};

/*
 * Maps the few pages below `sp` by reading them, which takes no memory. Call it once for a new
 * stack, whose first large frames would otherwise leave pages untouched.
 */
void uncopied_pages_forestall(struct uncopied_pool *pool, int32_t tid, uint64_t sp);

/* Call it for each of the thread's samples, with the address at which its copy starts. */
void uncopied_pages_note(struct uncopied_stack *stack, const struct record *record, uint64_t sp);

/*
 * For a sample whose copy ran out. Returns whether `pool->completed` now holds a longer copy.
 * If not, it may read the process for the sake of the next sample.
 */
bool uncopied_pages_complete(struct uncopied_pool *pool, struct uncopied_stack *stack,
                             const struct record *record, uint64_t sp);

void uncopied_pages_free(struct uncopied_pool *pool, struct uncopied_stack *stack);

#endif
