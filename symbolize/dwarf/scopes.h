/* Finds the function, and the chain of inlined calls, around each of a unit's addresses. */
#ifndef PMC_SYMBOLIZE_DWARF_SCOPES_H
#define PMC_SYMBOLIZE_DWARF_SCOPES_H

#include "internal/hash.h"
#include "internal/vec.h"
#include "symbolize/dwarf/dies.h"

struct dwarf_scope {
    Dwarf_Die die;
    uint32_t parent; /* NO_ID for a function's own code; else this is an inlined call */
};

/* A zeroed one is empty, and one can serve many units in turn. */
struct scopes {
    VEC(struct dwarf_scope) all;
    VEC(uint32_t) innermost; /* for each address, a position in `all` or NO_ID */
};

/* The addresses ascend. Returns 0 or -ENOMEM. */
int scopes_find(struct scopes *scopes, struct unit *unit, const uint64_t *addresses, size_t count);

void scopes_free(struct scopes *scopes);

#endif
