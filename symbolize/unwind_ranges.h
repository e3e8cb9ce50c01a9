/* Where functions begin and end according to the unwind tables, which stripping leaves. */
#ifndef PMC_SYMBOLIZE_UNWIND_RANGES_H
#define PMC_SYMBOLIZE_UNWIND_RANGES_H

#include "symbolize/image.h"
#include "symbolize/spans.h"

/* Fills an empty index from .eh_frame. Returns 0 or -ENOMEM. */
int unwind_ranges_load(struct spans *ranges, const struct image *image);

#endif
