/*
 * Rules for Go code, from the table that Go's runtime keeps for itself. Stripping leaves it, and
 * unlike .debug_frame it marks the functions that start a stack or switch to another.
 */
#ifndef PMC_UNWIND_GO_H
#define PMC_UNWIND_GO_H

#include "internal/cursor.h"
#include "symbolize/unwind/architecture.h"

/* One module's table, found on first use. A zeroed one is ready. */
struct go_tables {
    struct cursor names, values, functions;
    uint64_t text_start, function_count;
    uint8_t instruction_unit;
    uint8_t flags_offset; /* within a function's record */
    bool looked;
};

/* Takes the table from these bytes instead of a module's. */
void go_tables_read(struct go_tables *tables, struct cursor whole, size_t word_size);

/* Fills in a zeroed rule. False for all but code built by Go 1.18 or later. */
bool go_find_rule(struct go_tables *tables, const struct architecture *architecture,
                  const struct site *site, struct rule *rule);

#endif
