/* The table of functions that Go's runtime keeps for itself, however a program is stripped. */
#ifndef PMC_SYMBOLIZE_ELF_GO_TABLE_H
#define PMC_SYMBOLIZE_ELF_GO_TABLE_H

#include "symbolize/elf/image.h"

/* Without a table of Go 1.18 or later, function_count is 0. */
struct go_table {
    struct cursor names, values, functions;
    uint64_t text_start, function_count;
    uint8_t instruction_unit;
    uint8_t flags_offset; /* within a function's record */
};

enum {
    GO_TOP_FRAME = 1,
    GO_WRITES_SP = 2
};

struct go_function {
    uint64_t start, end;
    const char *name;
    uint8_t flags;
    uint32_t frame_sizes; /* where they are in `values` */
};

struct go_table go_table_read(struct cursor bytes, size_t word_size);
struct go_table go_table_of(const struct image *image);

/* Functions are numbered in order of address. Each of these is false where the table is damaged. */
bool go_table_function(const struct go_table *table, uint64_t number, struct go_function *function);
bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function);

/* How far the stack pointer is, at `address`, below where it was on entry. */
bool go_table_frame_size(const struct go_table *table, const struct go_function *function,
                         uint64_t address, uint32_t *size);

#endif
