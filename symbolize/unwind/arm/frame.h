/* What the 32-bit ARM unwinders share: register numbers, spans of a file, and their one result. */
#ifndef PMC_SYMBOLIZE_UNWIND_ARM_FRAME_H
#define PMC_SYMBOLIZE_UNWIND_ARM_FRAME_H

#include "internal/cursor.h"

enum {
    ARM_THUMB_FP = 7,
    ARM_FP = 11,
    ARM_IP = 12,
    ARM_SP = 13,
    ARM_LR = 14,
    ARM_PC = 15,
    ARM_REGISTER_COUNT = 16,
};

#define ARM_BIT(number) (1U << (number))
#define ARM_ARGUMENTS 0x000fU    /* r0-r3 */
#define ARM_CALLEE_SAVED 0x0ff0U /* r4-r11 */
#define ARM_SCRATCH 0x100cU      /* r2, r3 and ip */
#define ARM_CALL_CLOBBERED (ARM_ARGUMENTS | ARM_BIT(ARM_IP) | ARM_BIT(ARM_LR))

/* Bytes of a file, and the address that the first one has there. */
struct arm_span {
    const uint8_t *bytes;
    uint32_t start, size;
};

/* A cursor from `address` to the span's end, which has failed if the address lies outside. */
static inline struct cursor arm_span_at(const struct arm_span *span, uint32_t address)
{
    struct cursor cursor = cursor_over(span->bytes, span->size);

    cursor_take(&cursor, (uint32_t)(address - span->start));
    return cursor;
}

/* An unsigned integer of 1 to 4 bytes, or 0 outside the span. */
static inline uint32_t arm_span_read(const struct arm_span *span, uint32_t address, size_t size)
{
    uint32_t offset = address - span->start;
    struct cursor cursor;

    if (offset >= span->size)
        return 0;
    cursor = cursor_over(span->bytes + offset, span->size - offset);
    return size == 2   ? cursor_u16(&cursor)
           : size == 4 ? cursor_u32(&cursor)
                       : (uint32_t)cursor_uint(&cursor, size);
}

enum arm_place_kind {
    ARM_LOST,
    ARM_IN_REGISTER, /* `where` is the register's number, often its own */
    ARM_ON_STACK,    /* `where` is an offset from the CFA */
};

struct arm_place {
    enum arm_place_kind kind;
    int32_t where;
};

/* How to find the caller's registers. Its sp is the CFA, unless that too is on the stack. */
struct arm_frame {
    uint8_t cfa_register;
    bool is_indirect; /* the CFA counts not from the register, but from the word at it + cfa_slot */
    int32_t cfa_slot, cfa_offset;
    struct arm_place caller[ARM_REGISTER_COUNT]; /* [ARM_PC] is the return address */
};

/* The frame at a function's first instruction. */
static inline struct arm_frame arm_frame_at_entry(void)
{
    struct arm_frame frame = {.cfa_register = ARM_SP};

    for (int number = 0; number < ARM_REGISTER_COUNT; number++)
        if (ARM_CALLEE_SAVED & ARM_BIT(number))
            frame.caller[number] = (struct arm_place){ARM_IN_REGISTER, number};
    frame.caller[ARM_PC] = (struct arm_place){ARM_IN_REGISTER, ARM_LR};
    return frame;
}

#endif
