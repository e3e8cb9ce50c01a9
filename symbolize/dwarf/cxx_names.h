/*
 * GCC gives no mangled name to C++ functions that are local to their file. This spells one from
 * the debug entries, as the demangler would, so that overloads and namesakes stay apart.
 */
#ifndef PMC_SYMBOLIZE_DWARF_CXX_NAMES_H
#define PMC_SYMBOLIZE_DWARF_CXX_NAMES_H

#include "internal/buffer.h"
#include "internal/map.h"
#include "symbolize/dwarf/dies.h"

/* Remembers the children of the scopes that were searched. A zeroed one is empty. */
struct cxx_names {
    struct id_map listed; /* a scope's die_key to its position in `lists` */
    VEC(size_t) lists;    /* where each scope's run in `children` ends */
    VEC(void *) children;
};

/* Appends "scope::name(parameters) const". Running out of memory fails the buffer. */
void cxx_spell_function(struct cxx_names *names, Dwarf_Die function, struct buffer *out);

void cxx_names_free(struct cxx_names *names);

#endif
