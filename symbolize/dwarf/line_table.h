/*
 * One unit's DWARF line table, versions 2 to 5. libdw keeps and sorts every row, and mixes in the
 * rows of functions that the linker discarded; this runs the program once and keeps only answers.
 * All tables of Debian 12's libc take 9 ms and 1 MB so, and 37 ms and 14 MB in libdw 0.188.
 */
#ifndef PMC_SYMBOLIZE_DWARF_LINE_TABLE_H
#define PMC_SYMBOLIZE_DWARF_LINE_TABLE_H

#include "internal/cursor.h"
#include "internal/vec.h"

struct line_sections {
    struct cursor line, line_str, str;
};

struct line_file {
    const char *name;
    uint64_t directory;
    char *path; /* joined on first use */
};

struct line_table {
    VEC(const char *) directories; /* the first is where the compiler ran */
    VEC(struct line_file) files;
    struct cursor program;
    const uint8_t *operand_counts;
    uint8_t instruction_size, line_range, first_special_opcode;
    int8_t line_base;
};

struct line_row {
    uint64_t file;
    uint32_t line;
    bool is_known;
};

/* Borrows all it is given. Returns 0, -ENOMEM or -EBADMSG; close the table in any case. */
int line_table_open(struct line_table *table, const struct line_sections *sections, uint64_t offset,
                    const char *compilation_directory);

/* Fills in the rows, which start zeroed, for ascending addresses. */
void line_table_find(const struct line_table *table, const uint64_t *addresses, size_t count,
                     struct line_row *rows);

/* A file's full path, valid until the table is closed. "" when unknown, NULL without memory. */
const char *line_table_path(struct line_table *table, uint64_t file);

void line_table_close(struct line_table *table);

/* How many of the ascending addresses are below `limit`. */
size_t addresses_below(const uint64_t *addresses, size_t count, uint64_t limit);

/* Linkers leave the debug information of code they discard at address 0 or 1. */
static inline bool is_discarded_address(uint64_t address)
{
    return address <= 1;
}

#endif
