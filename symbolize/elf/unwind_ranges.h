/* Where functions begin and end according to the unwind tables, which stripping leaves. */
#ifndef PMC_SYMBOLIZE_ELF_UNWIND_RANGES_H
#define PMC_SYMBOLIZE_ELF_UNWIND_RANGES_H

#include "symbolize/elf/image.h"
#include "symbolize/elf/spans.h"

/* Fills an empty index from .eh_frame. Returns 0 or -ENOMEM. */
int unwind_ranges_load(struct spans *ranges, const struct image *image);

#endif
