/* Data that compilers put among ARM instructions: literal pools and the tables of switches. */
#ifndef PMC_SYMBOLIZE_UNWIND_ARM_EMBEDDED_DATA_H
#define PMC_SYMBOLIZE_UNWIND_ARM_EMBEDDED_DATA_H

#include "symbolize/unwind/arm/decode.h"

#define ARM_LITERAL_REACH 4104U /* of a load, from its own address */
#define ARM_BLOCK_SIZE 1024U
#define ARM_CACHED_BLOCKS 1024

/* The words that the pc-relative instructions in one block of code refer forward to. */
struct arm_literal_block {
    uint32_t tag; /* its address, plus 2, plus 1 if it was read as Thumb; 0 when unused */
    uint8_t words[(ARM_BLOCK_SIZE + ARM_LITERAL_REACH) / 4 / 8 + 2];
};

/* Blocks are scanned as they are needed. A zeroed one is ready. */
struct arm_literals {
    struct arm_literal_block blocks[ARM_CACHED_BLOCKS];
};

/* Whether only padding lies between `address` and a literal, as after a call that never returns. */
bool arm_literals_follow(struct arm_literals *literals, const struct arm_span *code,
                         uint32_t address);

enum arm_table_kind {
    ARM_NO_TABLE,
    ARM_BYTE_OFFSETS,
    ARM_HALFWORD_OFFSETS,
    ARM_WORD_OFFSETS,
    ARM_ADDRESSES,
    ARM_BRANCHES,
};

/* An iterator over a switch's cases. Bit 0 of each address means Thumb. */
struct arm_table {
    enum arm_table_kind kind;
    uint32_t start, next;
    uint32_t end;
};

/* Whether the instruction is an ARM jump to the pc plus a register, or through the word there. */
bool arm_indexes_pc(const struct arm_span *code, uint32_t address);

/* The table of the indirect jump at `address`, if it has one. */
struct arm_table arm_table_of(const struct arm_span *code, uint32_t address,
                              const struct arm_instruction *jump);

bool arm_table_next(struct arm_table *table, const struct arm_span *code, uint32_t *target);

#endif
