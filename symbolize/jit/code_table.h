/*
 * Disjoint ranges of generated code, sorted by address. They lie side by side in short runs, so a
 * range takes little more than its own 24 bytes. A zeroed table is empty.
 */
#ifndef PMC_SYMBOLIZE_JIT_CODE_TABLE_H
#define PMC_SYMBOLIZE_JIT_CODE_TABLE_H

#include "internal/vec.h"

struct jit_code {
    uint64_t start, end;
    uint32_t name;           /* an id in a name_store */
    uint32_t name_hash : 31; /* to tell names apart without reading them */
    uint32_t is_reuse : 1;   /* it took the place of code with another name */
};

struct code_run {
    uint64_t end; /* of its last range; no run is empty */
    struct jit_code *items;
    size_t count;
};

struct code_table {
    VEC(struct code_run) runs;
};

/* The first range that ends after `address`, or NULL. Valid until the table changes. */
const struct jit_code *code_table_next(const struct code_table *table, uint64_t address);

/* It must overlap none. Returns 0 or -ENOMEM. */
int code_table_insert(struct code_table *table, const struct jit_code *code);

/* Removes the range that holds `address`, which there must be. */
void code_table_remove(struct code_table *table, uint64_t address);

void code_table_free(struct code_table *table);

#endif
