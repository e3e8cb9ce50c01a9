/* Names functions from their debug entries, so that inlined and out-of-line copies agree. */
#ifndef PMC_SYMBOLIZE_DWARF_INLINE_NAMES_H
#define PMC_SYMBOLIZE_DWARF_INLINE_NAMES_H

#include "symbolize/dwarf/cxx_names.h"
#include "symbolize/module.h"

/* Serves one unit, which the caller stores in `unit`. */
struct inline_names {
    struct module *module;
    struct unit unit;

    struct id_map known; /* an abstract entry's die_key to its position in `names` */
    VEC(char *) names;
    struct cxx_names cxx;

    bool is_surveyed;
    bool has_parameters;  /* -g1 leaves them out */
    struct id_map copies; /* an abstract entry's die_key to its position in `copy_addresses` */
    VEC(uint64_t) copy_addresses;
};

static inline struct inline_names inline_names_for(struct module *module)
{
    return (struct inline_names){.module = module};
}

/* Valid until the names are freed. "" when the entry has none, NULL when memory runs out. */
const char *inline_name(struct inline_names *names, Dwarf_Die die);

void inline_names_free(struct inline_names *names);

#endif
