/*
 * With split DWARF a program keeps only a skeleton of each unit. The rest is in a .dwo file for
 * each, or in one .dwp package. libdw would look in one place, map the file without our guard
 * against truncation, and before 0.191 knows no packages. So it is given each unit's parts instead.
 */
#ifndef PMC_SYMBOLIZE_DWARF_SPLIT_UNITS_H
#define PMC_SYMBOLIZE_DWARF_SPLIT_UNITS_H

#include "symbolize/dwarf/dies.h"
#include "symbolize/elf/debug_sections.h"
#include "symbolize/locate/search.h"

struct split_file {
    struct image *image; /* NULL while closed */
    struct debug_sections sections;
};

struct split_units {
    const struct wanted_file *program;
    const struct image *skeletons; /* with its sections uncompressed */
    struct progress *progress;

    struct split_file package, object;
    struct debug_sections parts; /* of the unit last found */
};

/* Borrows all it is given. */
static inline struct split_units split_units_for(const struct wanted_file *program,
                                                 const struct image *skeletons,
                                                 struct progress *progress)
{
    return (struct split_units){program, skeletons, .progress = progress};
}

/* Whether the unit is only a skeleton. */
bool split_units_is_skeleton(Dwarf_Die *unit);

/* The skeleton's full unit, which lasts until the next call. False when it is not to be had. */
bool split_units_find(struct split_units *units, Dwarf_Die *skeleton, struct unit *full);

/* False once a file was written to: discard what was read from the last unit. */
bool split_units_are_intact(const struct split_units *units);

void split_units_close(struct split_units *units);

#endif
