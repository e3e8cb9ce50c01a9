/* Passes quickly over Thumb instructions that have nothing to do with the frame: most of them. */
#ifndef PMC_SYMBOLIZE_UNWIND_ARM_SKIM_H
#define PMC_SYMBOLIZE_UNWIND_ARM_SKIM_H

#include "symbolize/unwind/arm/frame.h"

/*
 * Returns the address of the first instruction from `address` on that needs a closer look, or
 * `stop`, and adds the registers that were written before it to *written. Bit 0 of each is set.
 * What is passed over does not jump, does not write sp, and does not use r7, r11 or sp, except to
 * move r0-r3 to or from the stack. It may load a constant, so values are lost that a run would
 * keep.
 */
uint32_t arm_skim(const struct arm_span *code, uint32_t address, uint32_t stop, uint32_t *written);

#endif
