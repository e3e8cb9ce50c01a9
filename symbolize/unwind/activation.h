/* Fills in the hashes of registers that tell one call in progress from another. */
#ifndef PMC_UNWIND_ACTIVATION_H
#define PMC_UNWIND_ACTIVATION_H

#include "symbolize/unwind/machine.h"

/* A hash depends on the stack pointer only through this, so a caller mostly inherits its callee's.
 */
static inline uint64_t activation_region(uint64_t sp)
{
    return sp >> 20 << 20;
}

static inline uint16_t activation_hash(uint64_t value, uint64_t region)
{
    const uint64_t lowest_pointer = 0x400000, pointer_range = UINT64_C(1) << 52;
    const uint64_t near_stack = UINT64_C(8) << 20;
    unsigned is_pointer = (unsigned)(value - lowest_pointer < pointer_range) &
                          (unsigned)(value - region + near_stack > 2 * near_stack);

    return (uint16_t)(value * UINT64_C(0x9e3779b97f4a7c15) >> 50 << 2 | REGISTER_HASH_KNOWN |
                      (uint64_t)is_pointer * REGISTER_HASH_POINTER);
}

/* Where a register's hash goes. ACTIVATION_REGISTERS or more if it has none. */
static inline uint8_t activation_rank(const struct architecture *architecture, unsigned number)
{
    uint64_t saved = architecture->callee_saved;

    return saved & REGISTER_BIT(number)
               ? (uint8_t)__builtin_popcountll(saved & (REGISTER_BIT(number) - 1))
               : ACTIVATION_REGISTERS;
}

/* The activation's stack pointer must be set. */
static inline void activation_hash_registers(struct activation *call, const struct machine *machine,
                                             const struct architecture *architecture)
{
    /* Callee-saved registers have numbers below 32, and a board is slow with wider masks. */
    uint32_t left = (uint32_t)architecture->callee_saved, known = (uint32_t)machine->known;
    uint64_t region = activation_region(call->sp);

    for (size_t i = 0; left && i < ACTIVATION_REGISTERS; i++, left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctz(left);

        call->registers[i] =
            known >> number & 1 ? activation_hash(machine->registers[number], region) : 0;
    }
}

#endif
