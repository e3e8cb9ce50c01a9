/*
 * Goes through the units that may hold some addresses. If .debug_info is a lazy section, this keeps
 * in memory what libdw is about to read: the unit at hand, and any that a reference has led to.
 */
#ifndef PMC_SYMBOLIZE_DWARF_UNITS_H
#define PMC_SYMBOLIZE_DWARF_UNITS_H

#include "symbolize/dwarf/unit_index.h"
#include "symbolize/elf/debug_sections.h"

struct met_unit {
    Dwarf_Die die;
    struct section_extent extent; /* empty unless it is in a lazy section */
    bool is_ruled_out, is_kept;
};

/* A zeroed one is closed. It must not move, and a thread has one open at a time. */
struct units {
    const struct debug_sections *sections;
    struct unit_index index;
    VEC(struct met_unit) met; /* those whose headers libdw has read, in order */
    Dwarf_CU *last_met;
    uint64_t next_offset;
    struct section_extent at_hand;
    bool has_ended, is_damaged, is_out_of_memory;
};

/* Borrows the sections. The addresses ascend. Returns 0 or -ENOMEM. */
int units_open(struct units *units, const struct debug_sections *sections,
               const uint64_t *addresses, size_t count);
void units_close(struct units *units);

/* `position` starts at 0. The unit's entries last until the next call. False after the last. */
bool units_next(struct units *units, size_t *position, Dwarf_Die *unit);

/* As dwarf_formref_die. The target lasts at least as long as the entry that refers to it. */
bool units_follow(Dwarf_Attribute *reference, Dwarf_Die *target);

/* 0, or why what was last read cannot be trusted: -ENOMEM, -EBADMSG or -ECANCELED. */
int units_error(const struct units *units);

#endif
