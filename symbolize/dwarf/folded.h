/*
 * When gold folds a static function into another, it drops its symbol. Only the debug entry still
 * tells of it, by pointing to the code that was kept.
 */
#ifndef PMC_SYMBOLIZE_DWARF_FOLDED_H
#define PMC_SYMBOLIZE_DWARF_FOLDED_H

#include "symbolize/dwarf/inline_names.h"
#include "symbolize/dwarf/units.h"

struct folded_function {
    uint64_t start;
    char *name;
};

/* A zeroed one is empty. */
struct folded_functions {
    VEC(struct folded_function) all; /* by start, then by name */
    struct id_map starts;            /* a set: those of the functions that were asked about */
    struct inline_names names;
    uint64_t named_start; /* of the function that `name` was made for */
    struct buffer name;
};

/*
 * Finds the debug entries of the functions that hold these sorted addresses, if gold linked the
 * module. Returns 0 or -ENOMEM.
 */
int folded_functions_find(struct folded_functions *folded, struct module *module,
                          struct units *units, const uint64_t *addresses, size_t count);

/*
 * The name that the symbols give to `address`, with any twins that they lack. Valid until the next
 * call. NULL when memory runs out.
 */
const char *folded_functions_extend(struct folded_functions *folded, struct module *module,
                                    uint64_t address, const char *name);

void folded_functions_free(struct folded_functions *folded);

#endif
