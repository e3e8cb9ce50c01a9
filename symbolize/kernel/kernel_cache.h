/*
 * The kernel takes about 70 ms to print its symbols, afresh for every reader. Those of its own text
 * cannot change before the next boot, so they are kept in the user's runtime directory.
 */
#ifndef PMC_SYMBOLIZE_KERNEL_KERNEL_CACHE_H
#define PMC_SYMBOLIZE_KERNEL_KERNEL_CACHE_H

#include "internal/buffer.h"

#define KERNEL_NOT_CODE UINT32_MAX

struct kernel_symbol {
    uint64_t address;
    uint32_t name;  /* an offset in `names`, or KERNEL_NOT_CODE */
    uint32_t owner; /* the number of its part of the kernel */
};

struct kernel_table {
    VEC(struct kernel_symbol) symbols;
    struct buffer names;
};

/* False, leaving the table empty, unless all is in order. */
bool kernel_cache_load(struct kernel_table *table);

/* Only the next run's speed depends on it, so a failure is not reported. */
void kernel_cache_save(const struct kernel_table *table);

#endif
