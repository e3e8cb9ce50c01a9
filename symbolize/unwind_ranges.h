/* Where functions begin and end according to the unwind tables, which stripping leaves. */
#ifndef PMC_SYMBOLIZE_UNWIND_RANGES_H
#define PMC_SYMBOLIZE_UNWIND_RANGES_H

#include "symbolize/image.h"
#include "symbolize/spans.h"

/* Fills an empty index from .eh_frame, or for 32-bit ARM as below. Returns 0 or -ENOMEM. */
int unwind_ranges_load(struct spans *ranges, const struct image *image);

/* Adds ranges from .ARM.exidx and from the code itself. Returns 0 or -ENOMEM. */
int arm_functions_add(struct spans *ranges, const struct image *image);

/* A guess from the first instructions, for code without a symbol. */
bool arm_looks_like_thumb(struct cursor code, uint64_t address);

#endif
