#include "symbolize/unwind/arm/skim.h"

#define LONGEST_RUN 512U
#define LOOK_CLOSER ARM_BIT(ARM_PC)
#define BASES (ARM_BIT(ARM_THUMB_FP) | ARM_BIT(ARM_FP) | ARM_BIT(ARM_SP) | ARM_BIT(ARM_PC))

/* These give the registers that an instruction writes, with LOOK_CLOSER if it cannot be passed. */
static inline uint32_t skim_narrow(uint32_t half)
{
    uint32_t low = ARM_BIT(half & 7), high = ARM_BIT(half >> 8 & 7), source = half >> 3 & 7;

    switch (half >> 11) {
    case 0x00: /* shifts, and movs of a register */
    case 0x03: /* adds and subs */
        return source == ARM_THUMB_FP ? LOOK_CLOSER : low;
    case 0x01:
    case 0x02:
    case 0x0d: /* loads */
    case 0x0f:
    case 0x11:
        return low;
    case 0x04: /* movs of a constant */
    case 0x09: /* ldr of a literal */
    case 0x14: /* adr */
        return high;
    case 0x05: /* cmp */
    case 0x0c: /* stores */
    case 0x0e:
    case 0x10:
        return 0;
    case 0x06: /* adds and subs of a byte */
    case 0x07:
        return high == ARM_BIT(ARM_THUMB_FP) ? LOOK_CLOSER : high;
    case 0x08:
        if (half >> 8 == 0x45 || half >> 6 == 0x108 || half >> 7 == 0x85) /* cmp, tst and cmn */
            return 0;
        if (half < 0x4400)
            return low;
        /* add and mov. A move of lr or ip may keep a caller's register. */
        return half >= 0x4700 || ((half >> 3 & 15) > 10 && (half & 0xff78) != 0x4478) ||
                       (half & 0x78) == ARM_THUMB_FP << 3 || (half & 0x84) == 0x84
                   ? LOOK_CLOSER
                   : low << (half >> 4 & 8);
    case 0x0a: /* transfers with an index register */
    case 0x0b:
        return (half >> 9 & 7) >= 3 ? low : 0;
    case 0x12: /* str to the stack */
        return high & ARM_ARGUMENTS ? 0 : LOOK_CLOSER;
    case 0x13:
        return high & ARM_ARGUMENTS ? high : LOOK_CLOSER;
    default:
        return LOOK_CLOSER;
    }
}

static inline uint32_t skim_wide(uint32_t first, uint32_t second)
{
    uint32_t rn = ARM_BIT(first & 15), rt = ARM_BIT(second >> 12), rd = ARM_BIT(second >> 8 & 15);

    if ((first & 0xfb70) == 0xf240 && second < 0x8000) /* movw and movt */
        return rd;
    if ((first & 0xfee0) == 0xf8c0 || (first & 0xfec0) == 0xf880) { /* with a 12-bit offset */
        if (first >= 0xf900 && !(first & 0x10))
            return LOOK_CLOSER; /* a vector transfer */
        return rn & BASES ? LOOK_CLOSER : first & 0x10 ? rt : 0;
    }
    /* Data processing. A destination of 15 is a comparison, and a source of 15 a move. */
    if (second < 0x8000 && (first >> 9 == 0x75 || (first & 0xfa00) == 0xf000)) {
        uint32_t sources = rn | (first < 0xf000 ? ARM_BIT(second & 15) : 0);

        return sources & BASES & ~LOOK_CLOSER ? LOOK_CLOSER : rd & ~LOOK_CLOSER;
    }
    return LOOK_CLOSER;
}

uint32_t arm_skim(const struct arm_span *code, uint32_t address, uint32_t stop, uint32_t *written)
{
    struct cursor cursor = arm_span_at(code, address - 1);
    uint32_t most = stop - address < LONGEST_RUN ? stop - address : LONGEST_RUN;
    uint32_t passed = 0, all = 0;

    while (passed < most && cursor.left >= 4) {
        uint32_t first = cursor_u16(&cursor), size = first < 0xe800 ? 2 : 4;
        uint32_t registers = size == 2 ? skim_narrow(first) : skim_wide(first, cursor_u16(&cursor));

        if (registers & (LOOK_CLOSER | ARM_BIT(ARM_SP)))
            break;
        all |= registers;
        passed += size;
    }
    *written |= all;
    return address + passed;
}
