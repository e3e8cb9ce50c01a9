/*
 * Where functions begin and end according to the unwind tables, which stripping leaves. libdw has
 * no call for this: dwarf_frame_info gives the range of one row, not of its function, and
 * dwarf_next_cfi leaves the addresses encoded.
 */
#ifndef PMC_SYMBOLIZE_ELF_UNWIND_RANGES_H
#define PMC_SYMBOLIZE_ELF_UNWIND_RANGES_H

#include "symbolize/elf/image.h"
#include "symbolize/elf/spans.h"

/* Fills an empty index from .eh_frame. Returns 0 or -ENOMEM. */
int unwind_ranges_load(struct spans *ranges, const struct image *image);

#endif
