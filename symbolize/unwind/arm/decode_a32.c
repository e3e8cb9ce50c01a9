/* The ARM instruction set, and the encodings that Thumb-2 borrows from it. */
#include "symbolize/unwind/arm/encoding.h"

enum {
    OPCODE_SUB = 2,
    OPCODE_ADD = 4,
    OPCODE_CMP = 10,
    OPCODE_MOV = 13,
    OPCODE_MVN = 15
};

static struct arm_instruction decode_data_immediate(uint32_t word, uint32_t pc)
{
    unsigned opcode = field(word, 24, 21), rn = field(word, 19, 16), rd = field(word, 15, 12);
    uint32_t value = rotated_right(field(word, 7, 0), 2 * field(word, 11, 8));

    switch (opcode) {
    case OPCODE_ADD:
    case OPCODE_SUB:
        value = with_sign(value, opcode == OPCODE_ADD);
        return rn == ARM_PC ? setting(ARM_SET_ADDRESS, rd, pc + value) : adding(rd, rn, value);
    case OPCODE_CMP:
        return plain(ARM_COMPARE, value);
    case OPCODE_MOV:
        return setting(ARM_SET, rd, value);
    case OPCODE_MVN:
        return setting(ARM_SET, rd, ~value);
    default:
        return clobbering(ARM_BIT(rd));
    }
}

static struct arm_instruction decode_data_register(uint32_t word)
{
    unsigned opcode = field(word, 24, 21), rd = field(word, 15, 12), rm = field(word, 3, 0);
    bool is_shifted = field(word, 11, 4);

    if (!is_shifted && opcode == OPCODE_MOV)
        return rd || rm ? adding(rd, rm, 0) : plain(ARM_NOTHING, 0);
    if (!is_shifted && (opcode == OPCODE_ADD || opcode == OPCODE_SUB))
        return combining(opcode == OPCODE_ADD, rd, field(word, 19, 16), rm);
    return clobbering(ARM_BIT(rd));
}

/* What takes the place of the comparisons that would not set the flags. */
static struct arm_instruction decode_miscellaneous(uint32_t word)
{
    unsigned high = field(word, 19, 16), low = field(word, 15, 12);

    if (flag(word, 25) && flag(word, 21))
        return plain(field(word, 27, 0) == 0x320f000 ? ARM_NOTHING : ARM_OTHER, 0);
    if (flag(word, 25))
        return setting(flag(word, 22) ? ARM_SET_TOP : ARM_SET, low,
                       high << 12 | field(word, 11, 0));
    if (field(word, 27, 4) == 0x12fff1)
        return adding(ARM_PC, field(word, 3, 0), 0);
    if (field(word, 27, 4) == 0x12fff3)
        return plain(ARM_CALL, 0);
    if (flag(word, 7)) /* halfword multiplies */
        return clobbering_except_pc(ARM_BIT(high) | (field(word, 22, 21) == 2 ? ARM_BIT(low) : 0));
    if (field(word, 6, 4) == 7)
        return plain(ARM_TRAP, 0);
    return clobbering_except_pc(ARM_BIT(low));
}

static struct arm_instruction decode_multiply_or_exclusive(uint32_t word)
{
    uint32_t high = ARM_BIT(field(word, 19, 16)), low = ARM_BIT(field(word, 15, 12));

    if (flag(word, 24))
        return clobbering_except_pc(field(word, 23, 20) == 0xb ? low * 3 : low);
    return clobbering_except_pc(flag(word, 23) || field(word, 22, 21) == 2 ? high | low : high);
}

struct transfer_form {
    bool is_load, has_register_offset;
    unsigned width;
    uint32_t magnitude;
};

static struct arm_instruction decode_transfer(uint32_t word, uint32_t pc,
                                              struct transfer_form transfer)
{
    unsigned rn = field(word, 19, 16);
    uint32_t list = (transfer.width == 8 ? 3U : 1U) << field(word, 15, 12);
    uint32_t offset = with_sign(transfer.magnitude, flag(word, 23));
    bool is_indexed = flag(word, 24), writes_back = !is_indexed || flag(word, 21);
    struct arm_instruction instruction;

    if (transfer.has_register_offset)
        return clobbering((transfer.is_load ? list : 0) | (writes_back ? ARM_BIT(rn) : 0));
    if (rn == ARM_PC && transfer.is_load)
        return loading_literal(list, pc + offset, transfer.width);
    instruction =
        transferring(transfer.is_load, list, rn, is_indexed ? offset : 0, writes_back ? offset : 0);
    return transfer.width < 4 ? narrowed(instruction) : instruction;
}

static struct arm_instruction decode_extra_transfer(uint32_t word, uint32_t pc)
{
    bool is_dual = !flag(word, 20) && flag(word, 6);

    return decode_transfer(word, pc,
                           (struct transfer_form){
                               .is_load = is_dual ? !flag(word, 5) : flag(word, 20),
                               .has_register_offset = !flag(word, 22),
                               .width = is_dual ? 8 : 2,
                               .magnitude = field(word, 11, 8) << 4 | field(word, 3, 0),
                           });
}

static struct arm_instruction decode_single_transfer(uint32_t word, uint32_t pc)
{
    return decode_transfer(word, pc,
                           (struct transfer_form){
                               .is_load = flag(word, 20),
                               .has_register_offset = flag(word, 25),
                               .width = flag(word, 22) ? 1 : 4,
                               .magnitude = field(word, 11, 0),
                           });
}

static struct arm_instruction decode_data(uint32_t word, uint32_t pc)
{
    if (!flag(word, 25) && flag(word, 7) && flag(word, 4))
        return field(word, 6, 5) ? decode_extra_transfer(word, pc)
                                 : decode_multiply_or_exclusive(word);
    if (field(word, 25, 20) == 0x35)
        return decode_data_immediate(word, pc);
    if (field(word, 24, 23) == 2)
        return flag(word, 20) ? plain(ARM_OTHER, 0) : decode_miscellaneous(word);
    return flag(word, 25) ? decode_data_immediate(word, pc) : decode_data_register(word);
}

static struct arm_instruction decode_media(uint32_t word)
{
    uint32_t high = ARM_BIT(field(word, 19, 16)), low = ARM_BIT(field(word, 15, 12));
    unsigned op1 = field(word, 24, 20);

    if (op1 == 0x1f && field(word, 7, 5) == 7)
        return plain(ARM_TRAP, 0);
    if (op1 == 0x14) /* long multiplies */
        return clobbering_except_pc(high | low);
    return clobbering_except_pc(op1 >= 0x10 && op1 <= 0x18 ? high : low);
}

struct arm_instruction arm_decode_multiple(uint32_t word)
{
    unsigned rn = field(word, 19, 16);
    uint32_t list = field(word, 15, 0), size = 4 * (uint32_t)__builtin_popcount(list);
    bool is_load = flag(word, 20), is_upward = flag(word, 23), is_before = flag(word, 24);
    bool writes_back = flag(word, 21) && !(is_load && flag(list, rn));
    uint32_t lowest = (is_upward ? 0 : -size) + (is_before == is_upward ? 4 : 0);

    if (flag(word, 22) || !list || rn == ARM_PC)
        return plain(ARM_TRAP, 0);
    return transferring(is_load, list, rn, lowest, writes_back ? with_sign(size, is_upward) : 0);
}

struct arm_instruction arm_decode_coprocessor(uint32_t word, uint32_t pc)
{
    unsigned rn = field(word, 19, 16), rt = field(word, 15, 12);
    uint32_t offset = with_sign(4 * field(word, 7, 0), flag(word, 23));
    bool is_load = flag(word, 20);

    if (flag(word, 25))
        return clobbering_except_pc(is_load && flag(word, 4) ? ARM_BIT(rt) : 0);
    if (field(word, 24, 21) == 2)
        return clobbering_except_pc(is_load ? ARM_BIT(rt) | ARM_BIT(rn) : 0);
    if (rn == ARM_PC)
        return loading_literal(0, (pc & ~3U) + offset, flag(word, 8) ? 8 : 4);
    return transferring(is_load, 0, rn, 0, flag(word, 21) ? offset : 0);
}

struct arm_instruction arm_decode_vector_transfer(uint32_t word)
{
    return clobbering_except_pc(field(word, 3, 0) == 15 ? 0 : ARM_BIT(field(word, 19, 16)));
}

static struct arm_instruction decode_unconditional(uint32_t word)
{
    unsigned top = field(word, 27, 24);

    if (top == 0xa || top == 0xb)
        return plain(ARM_CALL, 0);
    if (top == 4 && !flag(word, 20))
        return arm_decode_vector_transfer(word);
    /* Vector arithmetic, preloads and barriers; ARMv8 adds floating point under 0xe. */
    return plain((top >= 2 && top <= 7) || top == 0xe ? ARM_OTHER : ARM_TRAP, 0);
}

static struct arm_instruction decode_conditional(uint32_t word, uint32_t pc)
{
    switch (field(word, 27, 25)) {
    case 0:
    case 1:
        return decode_data(word, pc);
    case 2:
        return decode_single_transfer(word, pc);
    case 3:
        return flag(word, 4) ? decode_media(word) : decode_single_transfer(word, pc);
    case 4:
        return arm_decode_multiple(word);
    case 5:
        if (flag(word, 24))
            return plain(ARM_CALL, 0);
        return plain(ARM_BRANCH, pc + sign_extended(field(word, 23, 0) << 2, 26));
    default:
        if (field(word, 27, 24) == 0xf)
            return plain(ARM_SYSTEM_CALL, 0);
        return arm_decode_coprocessor(word, pc);
    }
}

struct arm_instruction arm_decode_a32(uint32_t word, uint32_t pc)
{
    unsigned condition = field(word, 31, 28);
    struct arm_instruction instruction;

    if (condition == 15)
        return decode_unconditional(word);
    instruction = decode_conditional(word, pc);
    instruction.condition = condition;
    return instruction;
}
