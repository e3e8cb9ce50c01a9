/* x86-64, and 32-bit x86, whose registers the kernel samples in the same order. */
#include "symbolize/unwind/architecture.h"

#define NONE REGISTER_NONE

/* The kernel's order: ax bx cx dx si di bp sp ip flags cs ss ds es fs gs, then r8 to r15. */
static const uint8_t sampled_64[] = {0,    3,    2,    1,    4, 5, 6,  7,  16, NONE, NONE, NONE,
                                     NONE, NONE, NONE, NONE, 8, 9, 10, 11, 12, 13,   14,   15};
static const uint8_t sampled_32[] = {0, 3, 1, 2, 6, 7, 5, 4, 8};

const struct architecture architecture_x86_64 = {
    .id = ARCH_X86_64,
    .word_size = 8,
    .sp = 7,
    .pc = 16,
    .fp = 6,
    .link_register = NONE,
    .callee_saved = 0xf048, /* rbx, rbp, r12 to r15 */
    .tracked = 0x1ffff,
    .sampled_registers = sampled_64,
    .sampled_register_count = ARRAY_COUNT(sampled_64),
};

const struct architecture architecture_x86_32 = {
    .id = ARCH_X86_32,
    .word_size = 4,
    .sp = 4,
    .pc = 8,
    .fp = 5,
    .link_register = NONE,
    .callee_saved = 0xe8, /* ebx, ebp, esi, edi */
    .tracked = 0x1ff,
    .sampled_registers = sampled_32,
    .sampled_register_count = ARRAY_COUNT(sampled_32),
};
