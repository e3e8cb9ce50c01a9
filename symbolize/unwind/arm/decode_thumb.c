/* The Thumb-2 instruction set. A wide instruction's first halfword is the upper half of `word`. */
#include "symbolize/unwind/arm/encoding.h"

enum {
    OPCODE_ORR = 2,
    OPCODE_ORN = 3,
    OPCODE_ADD = 8,
    OPCODE_SUB = 13
};

static struct arm_instruction branching(unsigned condition, uint32_t target)
{
    return (struct arm_instruction){ARM_BRANCH, .condition = condition, .constant = target | 1};
}

static struct arm_instruction decode_add_or_subtract(uint32_t half)
{
    unsigned operand = field(half, 8, 6), rn = field(half, 5, 3), rd = field(half, 2, 0);
    bool is_addition = !flag(half, 9);

    return flag(half, 10) ? adding(rd, rn, with_sign(operand, is_addition))
                          : combining(is_addition, rd, rn, operand);
}

static struct arm_instruction decode_low_data(uint32_t half)
{
    unsigned opcode = field(half, 9, 6);
    bool only_compares = opcode == 8 || opcode == 10 || opcode == 11;

    return clobbering(only_compares ? 0 : ARM_BIT(field(half, 2, 0)));
}

static struct arm_instruction decode_high_data(uint32_t half, uint32_t pc)
{
    unsigned rd = field(half, 7, 7) << 3 | field(half, 2, 0), rm = field(half, 6, 3);

    switch (field(half, 9, 8)) {
    case 0:
        return combining(true, rd, rd, rm);
    case 1:
        return plain(ARM_OTHER, 0);
    case 2:
        return rd == rm ? plain(ARM_NOTHING, 0) : adding(rd, rm, 0);
    default:
        if (field(half, 2, 0))
            return plain(ARM_TRAP, 0);
        if (flag(half, 7))
            return plain(ARM_CALL, 0);
        /* Linkers begin a stub with `bx pc`, to go on in ARM. */
        return rm == ARM_PC ? plain(ARM_BRANCH, pc & ~3U) : adding(ARM_PC, rm, 0);
    }
}

static struct arm_instruction decode_push_or_pop(uint32_t half)
{
    bool is_pop = flag(half, 11);
    uint32_t list = field(half, 7, 0) | field(half, 8, 8) << (is_pop ? ARM_PC : ARM_LR);

    return arm_decode_multiple((is_pop ? 0xe8bd0000 : 0xe92d0000) | list);
}

static struct arm_instruction decode_narrow_miscellaneous(uint32_t half, uint32_t pc)
{
    switch (field(half, 11, 8)) {
    case 0x0:
        return adding(ARM_SP, ARM_SP, with_sign(4 * field(half, 6, 0), !flag(half, 7)));
    case 0x1:
    case 0x3:
    case 0x9:
    case 0xb:
        return branching(ARM_IF_REGISTER, pc + (field(half, 9, 9) << 6 | field(half, 7, 3) << 1));
    case 0x2:
    case 0xa:
        return clobbering(ARM_BIT(field(half, 2, 0)));
    case 0x4:
    case 0x5:
    case 0xc:
    case 0xd:
        return decode_push_or_pop(half);
    case 0xf:
        if (field(half, 3, 0))
            return plain(ARM_IF_THEN, field(half, 7, 0));
        return plain(field(half, 7, 4) ? ARM_OTHER : ARM_NOTHING, 0);
    default:
        return plain(ARM_TRAP, 0);
    }
}

static struct arm_instruction decode_conditional_branch(uint32_t half, uint32_t pc)
{
    unsigned condition = field(half, 11, 8);

    if (condition >= ARM_ALWAYS)
        return plain(condition == 15 ? ARM_SYSTEM_CALL : ARM_TRAP, 0);
    return branching(condition, pc + sign_extended(field(half, 7, 0) << 1, 9));
}

struct arm_instruction arm_decode_narrow_thumb(uint32_t half, uint32_t pc)
{
    unsigned low = field(half, 2, 0), middle = field(half, 5, 3), high = field(half, 10, 8);
    uint32_t byte = field(half, 7, 0);
    bool is_load = flag(half, 11);

    switch (field(half, 15, 11)) {
    case 0x00:
        return field(half, 10, 6) ? clobbering(ARM_BIT(low)) : adding(low, middle, 0);
    case 0x01:
    case 0x02:
    case 0x0f:
    case 0x11:
        return clobbering(ARM_BIT(low));
    case 0x03:
        return decode_add_or_subtract(half);
    case 0x04:
        return setting(ARM_SET, high, byte);
    case 0x05:
        return plain(ARM_COMPARE, byte);
    case 0x06:
    case 0x07:
        return adding(high, high, with_sign(byte, !flag(half, 11)));
    case 0x08:
        return flag(half, 10) ? decode_high_data(half, pc) : decode_low_data(half);
    case 0x09:
        return loading_literal(ARM_BIT(high), (pc & ~3U) + 4 * byte, 4);
    case 0x0a:
    case 0x0b:
        return clobbering(field(half, 11, 9) >= 3 ? ARM_BIT(low) : 0);
    case 0x0c:
    case 0x0d:
        return transferring(is_load, ARM_BIT(low), middle, 4 * field(half, 10, 6), 0);
    case 0x12:
    case 0x13:
        return transferring(is_load, ARM_BIT(high), ARM_SP, 4 * byte, 0);
    case 0x14:
        return setting(ARM_SET_ADDRESS, high, (pc & ~3U) + 4 * byte);
    case 0x15:
        return adding(high, ARM_SP, 4 * byte);
    case 0x16:
    case 0x17:
        return decode_narrow_miscellaneous(half, pc);
    case 0x18:
    case 0x19:
        return arm_decode_multiple((is_load ? 0xe8b00000 : 0xe8a00000) | high << 16 | byte);
    case 0x1a:
    case 0x1b:
        return decode_conditional_branch(half, pc);
    case 0x1c:
        return branching(ARM_ALWAYS, pc + sign_extended(field(half, 10, 0) << 1, 12));
    default: /* stores of bytes and halfwords */
        return plain(ARM_OTHER, 0);
    }
}

static struct arm_instruction decode_exclusive_or_table(uint32_t word)
{
    uint32_t rt = ARM_BIT(field(word, 15, 12)), rd = ARM_BIT(field(word, 11, 8));
    struct arm_instruction table = plain(ARM_TABLE_BRANCH, 0);

    if (!flag(word, 23))
        return clobbering_except_pc(flag(word, 20) ? rt : rd);
    if (!flag(word, 20))
        return clobbering_except_pc(ARM_BIT(field(word, 3, 0)));
    if (field(word, 7, 5))
        return clobbering_except_pc(rt | rd);
    table.width = flag(word, 4) ? 2 : 1;
    return field(word, 19, 16) == ARM_PC ? table : plain(ARM_TRAP, 0);
}

static struct arm_instruction decode_dual(uint32_t word, uint32_t pc)
{
    unsigned rn = field(word, 19, 16), rt = field(word, 15, 12), rt2 = field(word, 11, 8);
    uint32_t list = ARM_BIT(rt) | ARM_BIT(rt2);
    uint32_t offset = with_sign(4 * field(word, 7, 0), flag(word, 23));
    struct arm_instruction instruction;

    if (!flag(word, 24) && !flag(word, 21))
        return decode_exclusive_or_table(word);
    if (flag(list, ARM_PC))
        return plain(ARM_TRAP, 0);
    if (rn == ARM_PC)
        return loading_literal(list, (pc & ~3U) + offset, 8);
    instruction = transferring(flag(word, 20), list, rn, flag(word, 24) ? offset : 0,
                               flag(word, 21) ? offset : 0);
    instruction.is_descending = rt > rt2;
    return instruction;
}

static struct arm_instruction decode_shifted_register(uint32_t word)
{
    unsigned opcode = field(word, 24, 21), rn = field(word, 19, 16), rd = field(word, 11, 8);
    unsigned rm = field(word, 3, 0);

    if (rd == ARM_PC || field(word, 14, 12) || field(word, 7, 4))
        return clobbering_except_pc(ARM_BIT(rd));
    if (opcode == OPCODE_ORR && rn == ARM_PC)
        return adding(rd, rm, 0);
    if (opcode == OPCODE_ADD || opcode == OPCODE_SUB)
        return combining(opcode == OPCODE_ADD, rd, rn, rm);
    return clobbering(ARM_BIT(rd));
}

static uint32_t twelve_bit_immediate(uint32_t word)
{
    return field(word, 26, 26) << 11 | field(word, 14, 12) << 8 | field(word, 7, 0);
}

static struct arm_instruction decode_modified_immediate(uint32_t word)
{
    static const uint32_t patterns[] = {0x00000001, 0x00010001, 0x01000100, 0x01010101};
    unsigned opcode = field(word, 24, 21), rn = field(word, 19, 16), rd = field(word, 11, 8);
    uint32_t coded = twelve_bit_immediate(word);
    uint32_t value = coded < 0x400 ? field(coded, 7, 0) * patterns[coded >> 8]
                                   : rotated_right(0x80 | field(coded, 6, 0), coded >> 7);

    if (rd == ARM_PC)
        return plain(opcode == OPCODE_SUB ? ARM_COMPARE : ARM_OTHER, value);
    if (rn == ARM_PC && (opcode == OPCODE_ORR || opcode == OPCODE_ORN))
        return setting(ARM_SET, rd, opcode == OPCODE_ORR ? value : ~value);
    if (opcode == OPCODE_ADD || opcode == OPCODE_SUB)
        return adding(rd, rn, with_sign(value, opcode == OPCODE_ADD));
    return clobbering(ARM_BIT(rd));
}

static struct arm_instruction decode_plain_immediate(uint32_t word, uint32_t pc)
{
    unsigned opcode = field(word, 24, 20), rn = field(word, 19, 16), rd = field(word, 11, 8);
    uint32_t value = twelve_bit_immediate(word);

    if (rd == ARM_PC)
        return plain(ARM_TRAP, 0);
    switch (opcode) {
    case 0x00:
    case 0x0a:
        value = with_sign(value, !opcode);
        return rn == ARM_PC ? setting(ARM_SET_ADDRESS, rd, (pc & ~3U) + value)
                            : adding(rd, rn, value);
    case 0x04:
    case 0x0c:
        return setting(opcode == 0x04 ? ARM_SET : ARM_SET_TOP, rd, rn << 12 | value);
    default:
        return clobbering(ARM_BIT(rd));
    }
}

static struct arm_instruction decode_branch_or_control(uint32_t word, uint32_t pc)
{
    uint32_t s = flag(word, 26), j1 = flag(word, 13), j2 = flag(word, 11);
    uint32_t low = field(word, 10, 0) << 1;
    unsigned condition = field(word, 25, 22);

    if (flag(word, 14))
        return plain(flag(word, 12) || !flag(word, 0) ? ARM_CALL : ARM_TRAP, 0);
    if (flag(word, 12)) {
        uint32_t high = s << 12 | (j1 ^ s ^ 1) << 11 | (j2 ^ s ^ 1) << 10 | field(word, 25, 16);

        return branching(ARM_ALWAYS, pc + sign_extended(high << 12 | low, 25));
    }
    if (condition < ARM_ALWAYS) {
        uint32_t high = s << 8 | j2 << 7 | j1 << 6 | field(word, 21, 16);

        return branching(condition, pc + sign_extended(high << 12 | low, 21));
    }
    if (s)
        return plain(ARM_TRAP, 0);
    if (field(word, 25, 21) == 0x1f) /* mrs */
        return clobbering_except_pc(ARM_BIT(field(word, 11, 8)));
    return plain(word == 0xf3af8000 ? ARM_NOTHING : ARM_OTHER, 0);
}

static struct arm_instruction decode_single_transfer(uint32_t word, uint32_t pc)
{
    unsigned rn = field(word, 19, 16), width = 1U << field(word, 22, 21);
    uint32_t list = ARM_BIT(field(word, 15, 12));
    uint32_t offset = with_sign(field(word, 7, 0), flag(word, 9));
    bool is_load = flag(word, 20);
    struct arm_instruction instruction;

    if (flag(word, 24) && !is_load)
        return arm_decode_vector_transfer(word);
    if (width == 8 || (rn == ARM_PC && !is_load))
        return plain(ARM_TRAP, 0);
    if (width < 4 && flag(list, ARM_PC)) /* preloads */
        return plain(ARM_OTHER, 0);
    if (rn == ARM_PC)
        return loading_literal(list, (pc & ~3U) + with_sign(field(word, 11, 0), flag(word, 23)),
                               width);
    if (flag(word, 23))
        instruction = transferring(is_load, list, rn, field(word, 11, 0), 0);
    else if (flag(word, 11))
        instruction = transferring(is_load, list, rn, flag(word, 10) ? offset : 0,
                                   flag(word, 8) ? offset : 0);
    else
        return clobbering(is_load ? list : 0);
    return width < 4 ? narrowed(instruction) : instruction;
}

struct arm_instruction arm_decode_wide_thumb(uint32_t word, uint32_t pc)
{
    uint32_t rd = ARM_BIT(field(word, 11, 8));

    switch (field(word, 28, 25)) {
    case 0x4:
        if (flag(word, 22))
            return decode_dual(word, pc);
        return flag(word, 24) != flag(word, 23) ? arm_decode_multiple(word) : plain(ARM_TRAP, 0);
    case 0x5:
        return decode_shifted_register(word);
    case 0x8:
    case 0x9:
    case 0xa:
    case 0xb:
        if (flag(word, 15))
            return decode_branch_or_control(word, pc);
        return flag(word, 25) ? decode_plain_immediate(word, pc) : decode_modified_immediate(word);
    case 0xc:
        return decode_single_transfer(word, pc);
    case 0xd: /* register arithmetic; a long multiply has a second result */
        return clobbering_except_pc(field(word, 24, 23) == 3 ? rd | ARM_BIT(field(word, 15, 12))
                                                             : rd);
    default:
        return field(word, 25, 24) == 3 ? plain(ARM_OTHER, 0) : arm_decode_coprocessor(word, pc);
    }
}
