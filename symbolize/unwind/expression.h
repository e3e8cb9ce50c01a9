/* The DWARF expressions that CFI may hold, as libdw decodes them. */
#ifndef PMC_UNWIND_EXPRESSION_H
#define PMC_UNWIND_EXPRESSION_H

#include <elfutils/libdw.h>

#include "internal/vec.h"
#include "symbolize/unwind/machine.h"

#define EXPRESSION_MAX_OPERATIONS 256

/* Expressions end to end, each closed by an operation whose atom is 0. A zeroed one is empty. */
struct expression_pool {
    VEC(Dwarf_Op) operations;
};

/* Returns the copy's place in the pool, or -E2BIG or -ENOMEM. */
int32_t expression_add(struct expression_pool *pool, const Dwarf_Op *operations, size_t count);

/* Always ends: a loop is cut short, and is FETCH_UNKNOWN like any other nonsense. */
enum fetch expression_evaluate(const struct expression_pool *pool, int32_t place,
                               const struct machine *machine, uint64_t *value);

#endif
