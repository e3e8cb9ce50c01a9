/* The .debug_cu_index of a .dwp package, in GNU's version 2 and in DWARF's version 5. */
#ifndef PMC_SYMBOLIZE_DWARF_PACKAGE_INDEX_H
#define PMC_SYMBOLIZE_DWARF_PACKAGE_INDEX_H

#include "internal/cursor.h"

struct package_unit {
    struct cursor info, abbrev, str_offsets, rnglists;
};

/* Narrows whole sections to the share of the unit with this id. False if it has none. */
bool package_index_narrow(struct cursor index, uint64_t id, struct package_unit *unit);

#endif
