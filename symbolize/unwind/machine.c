#include "symbolize/unwind/machine.h"

/*
 * An NMI that interrupts the kernel cannot tell where the task's bx and r12 to r15 were saved, and
 * reports them as -1. Older kernels do the same with bp.
 */
static void forget_unsaved_registers(struct machine *machine,
                                     const struct architecture *architecture)
{
    uint64_t certain = architecture->callee_saved & ~REGISTER_BIT(architecture->fp);

    for (uint64_t left = certain & machine->known; left; left &= left - 1)
        if (machine->registers[__builtin_ctzll(left)] != UINT64_MAX)
            return;
    machine->known &=
        machine->registers[architecture->fp] == UINT64_MAX ? ~architecture->callee_saved : ~certain;
}

bool machine_start(struct machine *machine, const struct architecture *architecture,
                   const struct unwind_input *input)
{
    struct cursor words =
        cursor_over(input->registers, (size_t)__builtin_popcountll(input->register_mask) * 8);

    prefetch_bytes(input->stack,
                   input->stack_size < MACHINE_READ_AHEAD ? input->stack_size : MACHINE_READ_AHEAD);
    machine->known = 0;
    machine->word_size = architecture->word_size;
    machine->word_mask = architecture->word_size == 4 ? UINT32_MAX : UINT64_MAX;
    for (uint64_t left = input->register_mask; left; left &= left - 1) {
        size_t bit = (size_t)__builtin_ctzll(left);
        uint64_t value = cursor_u64(&words) & machine->word_mask;

        if (bit < architecture->sampled_register_count &&
            architecture->sampled_registers[bit] != REGISTER_NONE)
            machine_set(machine, architecture->sampled_registers[bit], value);
    }
    if (architecture->id == ARCH_X86_64)
        forget_unsaved_registers(machine, architecture);
    machine->stack = input->stack;
    machine->stack_start = machine->registers[architecture->sp];
    machine->stack_size = input->stack_size;
    return machine_knows(machine, architecture->sp) && machine_knows(machine, architecture->pc);
}
