/* Splits x86 code into instructions, and each into the fields that stack analysis needs. */
#ifndef PMC_SYMBOLIZE_X86_DECODE_H
#define PMC_SYMBOLIZE_X86_DECODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Register numbers of the encoding, which are not DWARF's. */
enum {
    X86_SP = 4,
    X86_BP = 5,
    X86_REGISTER_COUNT = 16,
    X86_NO_REGISTER = 0xff
};

/* An opcode is its last byte plus one of these. */
enum {
    X86_MAP_0F = 0x100,
    X86_MAP_OTHER = 0x200
};

struct x86_instruction {
    uint16_t opcode;
    uint8_t length;
    bool is_word_sized; /* its operands are as wide as an address */
    uint8_t in_opcode;  /* the register in the opcode's low bits, for those that have one */

    /* From the ModRM byte; X86_NO_REGISTER where it has no such part. */
    uint8_t reg;  /* a register, or in its low 3 bits more of the opcode */
    uint8_t rm;   /* a register operand */
    uint8_t base; /* of a memory operand that is base + displacement and no more */
    bool is_fixed_address;

    int32_t displacement;
    int32_t immediate;
};

/* False when the bytes run out or are no instruction. */
bool x86_decode(const uint8_t *code, size_t size, bool is_64_bit, struct x86_instruction *decoded);

#endif
