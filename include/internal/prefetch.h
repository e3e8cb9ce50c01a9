/* Asks the processor for memory that will soon be read, so that the waits for it overlap. */
#ifndef PMC_INTERNAL_PREFETCH_H
#define PMC_INTERNAL_PREFETCH_H

#include <stddef.h>

static inline void prefetch_bytes(const void *start, size_t size)
{
    const size_t cache_line = 64;

    for (size_t at = 0; at < size; at += cache_line)
        __builtin_prefetch((const char *)start + at);
    /* GCC takes a function that only prefetches for one with no effect, and drops its calls. */
    __asm__ volatile("");
}

#endif
