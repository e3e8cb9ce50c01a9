/* Data that compilers put among ARM instructions: literal pools and the tables of switches. */
#ifndef PMC_SYMBOLIZE_UNWIND_ARM_EMBEDDED_DATA_H
#define PMC_SYMBOLIZE_UNWIND_ARM_EMBEDDED_DATA_H

#include "symbolize/unwind/arm/decode.h"

#define ARM_LITERAL_WINDOW 0x10000U

/* The words that pc-relative instructions refer to, found as they are asked for. */
struct arm_literals {
    uint32_t window_start;
    uint32_t scanned_start, scanned_end; /* bit 0 means Thumb; equal when nothing is scanned */
    uint8_t bits[ARM_LITERAL_WINDOW / 4 / 8];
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
