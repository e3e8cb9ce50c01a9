/* Executes instructions symbolically: values are stated in terms of the registers at the start. */
#ifndef PMC_SYMBOLIZE_UNWIND_ARM_SYMBOLIC_H
#define PMC_SYMBOLIZE_UNWIND_ARM_SYMBOLIC_H

#include "symbolize/unwind/arm/instruction.h"

enum arm_value_kind {
    ARM_UNKNOWN,
    ARM_CONSTANT, /* offset */
    ARM_RELATIVE, /* what register `base` held at the start, plus offset */
    ARM_LOADED,   /* the word that was at that address at the start */
};

struct arm_value {
    uint8_t kind;
    uint8_t base;
    uint32_t offset;
};

/* A word that the path has put on the stack, and that is still there. */
struct arm_slot {
    struct arm_value address, value;
};

#define ARM_MAX_SLOTS 12

/* As a base: the word that the path has last loaded sp from. */
#define ARM_RELOADED_SP ARM_PC

struct arm_machine {
    struct arm_value registers[ARM_REGISTER_COUNT]; /* [ARM_PC] is the last jump's target */
    struct arm_slot slots[ARM_MAX_SLOTS];
    uint8_t slot_count;
    struct arm_value last_push;   /* sp after it; unknown before the first */
    struct arm_value reloaded_sp; /* what ARM_RELOADED_SP stands for */
};

static inline struct arm_value arm_initial_value(unsigned number)
{
    return (struct arm_value){.kind = ARM_RELATIVE, .base = number};
}

static inline bool arm_values_equal(struct arm_value a, struct arm_value b)
{
    return a.kind != ARM_UNKNOWN && a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

/* How far `a` lies above `b`; both have the same base. */
static inline int32_t arm_distance(struct arm_value a, struct arm_value b)
{
    return (int32_t)(a.offset - b.offset);
}

static inline void arm_machine_forget(struct arm_machine *machine, uint32_t registers)
{
    for (; registers; registers &= registers - 1)
        machine->registers[__builtin_ctz(registers)] = (struct arm_value){.kind = ARM_UNKNOWN};
}

void arm_machine_start(struct arm_machine *machine);

/* Runs one instruction whatever its condition. Control flow is the caller's business. */
void arm_machine_run(struct arm_machine *machine, const struct arm_span *code,
                     const struct arm_instruction *instruction);

/* The first slot that holds what a register held at the start, or NULL. */
const struct arm_slot *arm_machine_saved(const struct arm_machine *machine, unsigned number);

#endif
