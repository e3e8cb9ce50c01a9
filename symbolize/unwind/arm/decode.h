/* Finds instructions in code that has no symbols to say where they start, or in which set. */
#ifndef PMC_SYMBOLIZE_UNWIND_ARM_DECODE_H
#define PMC_SYMBOLIZE_UNWIND_ARM_DECODE_H

#include "symbolize/unwind/arm/instruction.h"

/* Here and in every address of code below, bit 0 means Thumb. */
struct arm_instruction arm_decode(const struct arm_span *code, uint32_t address);

/* Whether a call instruction ends just before `return_address`. */
bool arm_follows_call(const struct arm_span *code, uint32_t return_address);

/* Whether the halfword at `address` seems to begin a Thumb instruction, and not to end one. */
bool arm_starts_thumb_instruction(const struct arm_span *code, uint32_t address);

/* The address of the instruction that seems to end at `address`. */
uint32_t arm_previous_instruction(const struct arm_span *code, uint32_t address);

/* Whether an IT instruction makes the one at `address` conditional. */
bool arm_is_in_it_block(const struct arm_span *code, uint32_t address);

#define ARM_CLEAR_EVIDENCE 8

/* The log of the odds that the instruction at `address` is ARM: below 0, Thumb is likelier. */
int arm_instruction_set_evidence(const struct arm_span *code, uint32_t address);

#endif
