/* Rules from a module's .eh_frame and .debug_frame, which libdw decodes. */
#ifndef PMC_UNWIND_RULES_CFI_H
#define PMC_UNWIND_RULES_CFI_H

#include "symbolize/unwind/architecture.h"
#include "symbolize/unwind/expression.h"

/* One module's tables, each opened on first use. A zeroed one is ready. */
struct cfi_tables {
    Dwarf_CFI *eh_frame;
    Dwarf_CFI *debug_frame; /* belongs to the module's Dwarf */
    bool tried_eh_frame, tried_debug_frame;
};

/* Fills in a zeroed rule. Returns 1, 0 when no table covers the site, or -ENOMEM. */
int cfi_find_rule(struct cfi_tables *tables, const struct site *site, struct expression_pool *pool,
                  struct rule *rule);

void cfi_tables_close(struct cfi_tables *tables);

#endif
