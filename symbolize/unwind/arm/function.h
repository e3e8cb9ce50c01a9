/*
 * Where a function with no symbol begins, so that its samples can be shown together. .ARM.exidx
 * cannot say: linkers merge the entries of neighbours that unwind alike, or not at all.
 */
#ifndef PMC_SYMBOLIZE_UNWIND_ARM_FUNCTION_H
#define PMC_SYMBOLIZE_UNWIND_ARM_FUNCTION_H

#include "symbolize/unwind/arm/search.h"

/*
 * `address` is an instruction's, or odd for the last byte of a call. In doubt the answer is too
 * high, which splits a function, and not too low, which would merge two. Addresses that
 * are asked for from the highest down cost one search for each function.
 */
uint32_t arm_function_start(struct arm_search *search, const struct arm_span *code,
                            uint32_t address);

/* The first of the instructions that lead to `address` with no call. Bit 0 means Thumb. */
uint32_t arm_frameless_start(struct arm_paths *paths, uint32_t address);

#endif
