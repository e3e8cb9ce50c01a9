/* ARM and Thumb-2 instructions, reduced to what they do to the core registers and the stack. */
#ifndef PMC_SYMBOLIZE_UNWIND_ARM_INSTRUCTION_H
#define PMC_SYMBOLIZE_UNWIND_ARM_INSTRUCTION_H

#include "symbolize/unwind/arm/frame.h"

#define ARM_NOT_EQUAL 1
#define ARM_ALWAYS 14      /* a condition; flipping bit 0 of any other gives its opposite */
#define ARM_IF_REGISTER 15 /* the condition of cbz and cbnz, which ignore the flags */

/* An instruction that writes the pc as `rd`, in `list` or in `clobbers` is an indirect jump. */
enum arm_operation {
    ARM_OTHER,
    ARM_ADD_CONSTANT,      /* rd = rn + constant; mov and bx too */
    ARM_ADD_REGISTER,      /* rd = rn + rm */
    ARM_SUBTRACT_REGISTER, /* rd = rn - rm */
    ARM_SET,               /* rd = constant */
    ARM_SET_TOP,           /* the upper half of rd = constant */
    ARM_SET_ADDRESS,       /* rd = constant, an address near the instruction */
    ARM_COMPARE,           /* a register with constant */
    ARM_LOAD_LITERAL,      /* reads `width` bytes at constant; into `list` if they are one word */
    ARM_LOAD,              /* `list` from the words at rn + constant; then rn += step */
    ARM_STORE,             /* the reverse */
    ARM_BRANCH,            /* to constant, whose bit 0 means Thumb */
    ARM_CALL,
    ARM_TABLE_BRANCH, /* by the offsets of `width` bytes that follow */
    ARM_IF_THEN,      /* constant is the first condition and the mask */
    ARM_SYSTEM_CALL,
    ARM_NOTHING, /* what assemblers pad with */
    ARM_TRAP,    /* undefined, or outside the code */
};

struct arm_instruction {
    enum arm_operation operation;
    uint8_t size;
    uint8_t condition; /* an IT block's is not included */
    uint8_t rd, rn, rm;
    uint8_t width;
    bool is_descending; /* the higher register of `list` has the lower address */
    uint16_t list;
    uint16_t clobbers; /* registers that get a value which we do not follow */
    uint32_t constant;
    int32_t step;
};

static inline uint32_t arm_registers_written(const struct arm_instruction *instruction)
{
    switch (instruction->operation) {
    case ARM_ADD_CONSTANT:
    case ARM_ADD_REGISTER:
    case ARM_SUBTRACT_REGISTER:
    case ARM_SET:
    case ARM_SET_TOP:
    case ARM_SET_ADDRESS:
        return ARM_BIT(instruction->rd);
    case ARM_LOAD:
    case ARM_LOAD_LITERAL:
        return instruction->clobbers | instruction->list |
               (instruction->step ? ARM_BIT(instruction->rn) : 0);
    case ARM_STORE:
        return instruction->step ? ARM_BIT(instruction->rn) : 0;
    default:
        return instruction->clobbers;
    }
}

/* Whether it never lets the next instruction run, unless an IT block makes it conditional. */
static inline bool arm_ends_flow(const struct arm_instruction *instruction)
{
    return instruction->condition == ARM_ALWAYS &&
           (instruction->operation == ARM_BRANCH ||
            (arm_registers_written(instruction) & ARM_BIT(ARM_PC)));
}

/* Whether it lowers sp and stores core registers there. */
static inline bool arm_is_push(const struct arm_instruction *instruction)
{
    return instruction->operation == ARM_STORE && instruction->rn == ARM_SP &&
           instruction->step < 0 && instruction->list;
}

#endif
