/* Reads the attributes of debug entries. */
#ifndef PMC_SYMBOLIZE_DWARF_DIES_H
#define PMC_SYMBOLIZE_DWARF_DIES_H

#include <elfutils/libdw.h>

#include "internal/cursor.h"

/* Deeper entries are not looked at, which bounds our recursion. */
#define MAX_DIE_DEPTH 512
/* Damaged entries can form a loop. */
#define MAX_REFERENCES_IN_A_ROW 16

struct unit {
    Dwarf_Die die;

    /* What libdw cannot know of a split unit, which it reads without the skeleton. */
    bool is_split;
    Dwarf_Addr base_address;
    struct cursor range_lists;
    size_t range_lists_offset; /* in the section that libdw was given */
};

/* Goes through the ranges of code that an entry covers. */
struct die_ranges {
    Dwarf_Addr start, end;
    Dwarf_Die *die;
    Dwarf_Addr base;
    ptrdiff_t next;
};

struct die_ranges die_ranges_of(const struct unit *unit, Dwarf_Die *die);

/* Sets `start` and `end`, leaving out code that the linker discarded. False after the last. */
bool die_next_range(struct die_ranges *ranges);

static inline uint64_t die_key(const Dwarf_Die *die)
{
    return (uintptr_t)die->addr;
}

bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target);

/* Follows one kind of reference for as long as there is one. */
Dwarf_Die die_follow(Dwarf_Die die, unsigned attribute);

/* These also look at the entry's abstract origin and its declaration. */
const char *die_text(Dwarf_Die *die, unsigned attribute); /* "" when it is missing */
uint64_t die_number(Dwarf_Die *die, unsigned attribute, uint64_t otherwise);
const char *die_mangled_name(Dwarf_Die *die); /* or NULL */

#endif
