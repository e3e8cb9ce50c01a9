/* The tables of ARM's exception-handling ABI, .ARM.exidx and .ARM.extab. */
#ifndef PMC_SYMBOLIZE_UNWIND_ARM_EHABI_H
#define PMC_SYMBOLIZE_UNWIND_ARM_EHABI_H

#include "symbolize/unwind/arm/frame.h"

struct arm_ehabi {
    struct arm_span index;
    struct arm_span segment; /* holds the entries that are too long for the index */
};

/*
 * The frame in the body of the function at `address`; the tables say nothing of its prologue and
 * epilogues. False if they have no entry, or one that is malformed or refuses to unwind.
 */
bool arm_ehabi_frame(const struct arm_ehabi *tables, uint32_t address, struct arm_frame *frame);

#endif
