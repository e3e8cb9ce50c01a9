/* 32-bit ARM, in ARM and Thumb state. */
#include "symbolize/unwind/architecture.h"

enum {
    ARM_FP = 11,
    ARM_SP = 13,
    ARM_LR = 14,
    ARM_PC = 15
};

/* An AArch64 kernel gives a 32-bit task's registers in the same order. */
static const uint8_t sampled_registers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

/*
 * The kernel knows only the APCS frame: r11 points at a saved pc, with lr, sp and the caller's r11
 * below it. In every other layout it takes some other word for the return address.
 */
static bool keeps_frame_pointer(const struct rule *rule)
{
    const struct location *fp = rule_location(rule, ARM_FP);
    const struct location *lr = rule_location(rule, rule->return_register);

    return rule->cfa.kind == LOCATION_VALUE && rule->cfa.base == ARM_FP && fp && lr &&
           fp->kind == LOCATION_MEMORY && lr->kind == LOCATION_MEMORY &&
           (int64_t)rule->cfa.offset + fp->offset == -12 &&
           (int64_t)rule->cfa.offset + lr->offset == -4;
}

const struct architecture architecture_arm = {
    .id = ARCH_ARM,
    .word_size = 4,
    .sp = ARM_SP,
    .pc = ARM_PC,
    .fp = ARM_FP,
    .link_register = ARM_LR,
    .callee_saved = 0x0ff0,
    .tracked = 0xffff,
    .has_thumb_bit = true,
    .sampled_registers = sampled_registers,
    .sampled_register_count = ARRAY_COUNT(sampled_registers),
    .keeps_frame_pointer = keeps_frame_pointer,
};
