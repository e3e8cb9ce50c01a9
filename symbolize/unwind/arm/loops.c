#include "symbolize/unwind/arm/loops.h"

#include "symbolize/unwind/arm/decode.h"
#include "symbolize/unwind/arm/skim.h"

#define LONGEST_LOOP 0x2000U /* bytes */

/* Adds to *moved what the instruction adds to sp. False if that is not a constant. */
static bool add_change_of_sp(const struct arm_instruction *instruction, uint32_t *moved)
{
    bool adds = instruction->operation == ARM_ADD_CONSTANT;
    bool pushes_or_pops =
        (instruction->operation == ARM_LOAD || instruction->operation == ARM_STORE) &&
        !(instruction->list & ARM_BIT(ARM_SP));

    *moved += adds ? instruction->constant : (uint32_t)instruction->step;
    return (adds || pushes_or_pops) && instruction->rn == ARM_SP;
}

bool arm_loop_moves_sp(const struct arm_span *code, uint32_t head, uint32_t branch)
{
    uint32_t moved = 0, at = head, ignored = 0;

    if (branch - head > LONGEST_LOOP)
        return false;
    while ((at = at & 1 ? arm_skim(code, at, branch, &ignored) : at) < branch) {
        struct arm_instruction instruction = arm_decode(code, at);

        if (arm_ends_flow(&instruction) || instruction.operation == ARM_CALL ||
            instruction.operation == ARM_TABLE_BRANCH || instruction.operation == ARM_TRAP)
            return false;
        if ((arm_registers_written(&instruction) & ARM_BIT(ARM_SP)) &&
            (instruction.condition != ARM_ALWAYS || arm_is_in_it_block(code, at) ||
             !add_change_of_sp(&instruction, &moved)))
            return false;
        at += instruction.size;
    }
    return at == branch && moved;
}
