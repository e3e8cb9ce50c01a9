/* Rules from a module's .eh_frame and .debug_frame, which libdw decodes. */
#ifndef PMC_UNWIND_RULES_CFI_H
#define PMC_UNWIND_RULES_CFI_H

#include "symbolize/unwind/architecture.h"
#include "symbolize/unwind/expression.h"

/* Addresses that are known to lie in one row of a table. */
struct cfi_row {
    uint64_t start, end;
    uint32_t rule;
};

/* One module's tables, each opened on first use. A zeroed one is ready. */
struct cfi_tables {
    Dwarf_CFI *eh_frame;
    Dwarf_CFI *debug_frame; /* belongs to the module's Dwarf */
    bool tried_eh_frame, tried_debug_frame;

    /* libdw takes microseconds for an address, and most sampled ones lie in rows seen before. */
    VEC(struct cfi_row) rows;                /* of eh_frame; sorted and disjoint */
    VEC(struct rule) rules;                  /* the distinct ones */
    const struct architecture *architecture; /* that they were translated for */
};

/* Fills in a zeroed rule. Returns 1, 0 when no table covers the site, or -ENOMEM. */
int cfi_find_rule(struct cfi_tables *tables, const struct site *site, struct expression_pool *pool,
                  struct rule *rule);

void cfi_tables_close(struct cfi_tables *tables);

#endif
