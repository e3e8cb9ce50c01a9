/*
 * Opening a unit is costly, so .debug_aranges rules out those it can. clang does not write it.
 * libdw's reader of that section opens every unit.
 */
#ifndef PMC_SYMBOLIZE_DWARF_UNIT_INDEX_H
#define PMC_SYMBOLIZE_DWARF_UNIT_INDEX_H

#include "internal/cursor.h"
#include "internal/map.h"

/* A zeroed one rules out nothing. */
struct unit_index {
    struct id_map is_wanted; /* by the offset of a unit that has ranges */
};

/* For ascending addresses. A damaged section rules out nothing. Returns 0 or -ENOMEM. */
int unit_index_read(struct unit_index *index, struct cursor aranges, const uint64_t *addresses,
                    size_t count);

/* Whether the unit whose header is at `offset` is known to hold none of the addresses. */
bool unit_index_rules_out(const struct unit_index *index, uint64_t offset);

void unit_index_free(struct unit_index *index);

#endif
