/* What an x86 instruction does to the flow of control. */
#ifndef PMC_SYMBOLIZE_UNWIND_X86_FLOW_H
#define PMC_SYMBOLIZE_UNWIND_X86_FLOW_H

#include "symbolize/x86/decode.h"

#define DIRECT_CALL_BYTES 5

static inline bool x86_is_jump(const struct x86_instruction *instruction)
{
    return instruction->opcode == 0xe9 || instruction->opcode == 0xeb;
}

static inline bool x86_is_branch(const struct x86_instruction *instruction)
{
    unsigned opcode = instruction->opcode;

    return (opcode & ~0xfU) == 0x70 || (opcode & ~0xfU) == X86_MAP_0F + 0x80 ||
           (opcode & ~3U) == 0xe0;
}

/* A call of the very next instruction only reads the pc. */
static inline bool x86_is_direct_call(const struct x86_instruction *instruction)
{
    return instruction->opcode == 0xe8 && instruction->immediate;
}

static inline bool x86_is_indirect_call(const struct x86_instruction *instruction)
{
    return instruction->opcode == 0xff && (instruction->reg & 7) == 2;
}

static inline bool x86_is_indirect_jump(const struct x86_instruction *instruction)
{
    return instruction->opcode == 0xff && (instruction->reg & 7) == 4;
}

static inline bool x86_is_return(const struct x86_instruction *instruction)
{
    return instruction->opcode == 0xc2 || instruction->opcode == 0xc3;
}

/* int3, hlt and ud2. */
static inline bool x86_is_trap(const struct x86_instruction *instruction)
{
    return instruction->opcode == 0xcc || instruction->opcode == 0xf4 ||
           instruction->opcode == X86_MAP_0F + 0x0b;
}

/* Whether the next instruction cannot follow it. */
static inline bool x86_ends_run(const struct x86_instruction *instruction)
{
    return x86_is_jump(instruction) || x86_is_indirect_jump(instruction) ||
           x86_is_return(instruction) || x86_is_trap(instruction);
}

/* 32-bit assemblers also pad with lea 0(%esi), %esi. */
static inline bool x86_is_padding(const struct x86_instruction *instruction)
{
    return instruction->opcode == 0x90 || instruction->opcode == X86_MAP_0F + 0x1f ||
           (instruction->opcode == 0x8d && instruction->reg == instruction->base &&
            !instruction->displacement);
}

/* Compilers jump through a switch's table as `add %table, %entry; jmp *%entry`. */
static inline bool x86_is_switch(const struct x86_instruction *jump,
                                 const struct x86_instruction *previous)
{
    if (jump->rm == X86_NO_REGISTER)
        return jump->base == X86_NO_REGISTER && !jump->is_fixed_address && jump->displacement;
    return previous->opcode == 0x01 && previous->rm == jump->rm;
}

/* Of a direct call, jump or branch at `address`. */
static inline uint64_t x86_target(const struct x86_instruction *instruction, uint64_t address)
{
    return address + instruction->length + (uint64_t)(int64_t)instruction->immediate;
}

#endif
