/* What the two decoders share. Field names are those of the ARMv7-A architecture manual. */
#ifndef PMC_SYMBOLIZE_UNWIND_ARM_ENCODING_H
#define PMC_SYMBOLIZE_UNWIND_ARM_ENCODING_H

#include "symbolize/unwind/arm/instruction.h"

/* Each takes the value that its instruction reads from the pc. */
struct arm_instruction arm_decode_a32(uint32_t word, uint32_t pc);
struct arm_instruction arm_decode_narrow_thumb(uint32_t halfword, uint32_t pc);
struct arm_instruction arm_decode_wide_thumb(uint32_t word, uint32_t pc);

/* These have the same fields in both sets. */
struct arm_instruction arm_decode_multiple(uint32_t word);
struct arm_instruction arm_decode_coprocessor(uint32_t word, uint32_t pc);
struct arm_instruction arm_decode_vector_transfer(uint32_t word);

static inline uint32_t field(uint32_t word, unsigned high, unsigned low)
{
    return (word >> low) & ((2U << (high - low)) - 1);
}

static inline bool flag(uint32_t word, unsigned position)
{
    return (word >> position) & 1;
}

static inline uint32_t sign_extended(uint32_t value, unsigned width)
{
    uint32_t sign = 1U << (width - 1);

    return (value ^ sign) - sign;
}

static inline uint32_t rotated_right(uint32_t value, unsigned count)
{
    return value >> count | value << (-count & 31);
}

static inline uint32_t with_sign(uint32_t magnitude, bool is_positive)
{
    return is_positive ? magnitude : -magnitude;
}

static inline struct arm_instruction plain(enum arm_operation operation, uint32_t constant)
{
    return (struct arm_instruction){
        .operation = operation, .condition = ARM_ALWAYS, .constant = constant};
}

static inline struct arm_instruction clobbering(uint32_t registers)
{
    return (struct arm_instruction){.condition = ARM_ALWAYS, .clobbers = registers};
}

/* For encodings in which a destination of 15 means the flags, or nothing. */
static inline struct arm_instruction clobbering_except_pc(uint32_t registers)
{
    return clobbering(registers & ~ARM_BIT(ARM_PC));
}

static inline struct arm_instruction setting(enum arm_operation operation, unsigned rd,
                                             uint32_t constant)
{
    return (struct arm_instruction){
        .operation = operation, .condition = ARM_ALWAYS, .rd = rd, .constant = constant};
}

static inline struct arm_instruction adding(unsigned rd, unsigned rn, uint32_t constant)
{
    return (struct arm_instruction){ARM_ADD_CONSTANT, .condition = ARM_ALWAYS, .rd = rd, .rn = rn,
                                    .constant = constant};
}

static inline struct arm_instruction combining(bool is_addition, unsigned rd, unsigned rn,
                                               unsigned rm)
{
    return (struct arm_instruction){is_addition ? ARM_ADD_REGISTER : ARM_SUBTRACT_REGISTER,
                                    .condition = ARM_ALWAYS, .rd = rd, .rn = rn, .rm = rm};
}

static inline struct arm_instruction loading_literal(uint32_t registers, uint32_t address,
                                                     unsigned width)
{
    struct arm_instruction instruction = plain(ARM_LOAD_LITERAL, address);

    instruction.width = width;
    instruction.list = width == 4 ? registers : 0;
    instruction.clobbers = width == 4 ? 0 : registers;
    return instruction;
}

static inline struct arm_instruction transferring(bool is_load, uint32_t list, unsigned rn,
                                                  uint32_t offset, uint32_t step)
{
    struct arm_instruction instruction = plain(is_load ? ARM_LOAD : ARM_STORE, offset);

    instruction.list = list;
    instruction.rn = rn;
    instruction.step = (int32_t)step;
    return instruction;
}

/* Turns a transfer of words into one of bytes or halfwords, which never saves a register. */
static inline struct arm_instruction narrowed(struct arm_instruction instruction)
{
    if (instruction.operation == ARM_LOAD)
        instruction.clobbers = instruction.list & ~ARM_BIT(ARM_PC);
    instruction.list = 0;
    return instruction;
}

#endif
