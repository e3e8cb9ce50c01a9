/* A rule says how to get from one frame's registers to its caller's, at one code address. */
#ifndef PMC_UNWIND_RULE_H
#define PMC_UNWIND_RULE_H

#include <stddef.h>
#include <stdint.h>

/* Registers go by their DWARF numbers. AArch64 has the most: x0 to x30, sp and pc. */
#define REGISTER_COUNT 33
#define REGISTER_BIT(number) (UINT64_C(1) << (number))

/* As a base: the canonical frame address, which is the caller's stack pointer. */
#define REGISTER_CFA REGISTER_COUNT

#define RULE_MAX_RESTORED 18

enum location_kind {
    LOCATION_UNKNOWN,
    LOCATION_VALUE,            /* base + offset */
    LOCATION_MEMORY,           /* the word at base + offset */
    LOCATION_EXPRESSION_VALUE, /* `offset` is the expression's place in its pool */
    LOCATION_EXPRESSION_MEMORY,
};

/* Bases are read as they were before the rule changed any register. */
struct saved_at {
    int32_t offset;
    uint8_t kind;
    uint8_t base;
    uint8_t target; /* the register that it restores */
    uint8_t rank;   /* set by the cache in a plain rule: see activation_rank */
};

enum rule_kind {
    RULE_NONE,
    RULE_STEP,
    RULE_THREAD_START, /* there is no caller */
    RULE_STACK_SWITCH, /* the callers are on another stack, out of reach */
};

enum rule_flag {
    RULE_SIGNAL_FRAME = 1 << 0, /* the caller was interrupted: it is at, not after, its address */
    RULE_DOUBTFUL = 1 << 1,     /* believe it only if its return address passes vetting */
    RULE_INEXACT_CFA = 1 << 2,  /* the caller's stack pointer may lie higher than the CFA */
    RULE_AFTER_CLONE = 1 << 3,  /* if register 0 is 0, this is the new thread, with no caller */
    RULE_MAY_SWITCH_STACK = 1 << 4,     /* the frame pointer may lead to another stack */
    RULE_KEEPS_FRAME_POINTER = 1 << 5,  /* it does, though the rule does not use it */
    RULE_MAY_BE_FRAMELESS = 1 << 6,     /* the frame pointer may still be the caller's */
    RULE_MAY_BE_REWRITTEN = 1 << 7,     /* see is_rewritten in walk_copy.c */
    RULE_NEEDS_CONFIRMED_CALL = 1 << 8, /* its caller must be shown to call this very function */
    RULE_FOLLOWS_NO_CALL = 1 << 9,      /* no call leaves this return address */
    RULE_MAY_SKIP_FRAMES = 1 << 10,     /* the frame pointer may be that of a frame further out */
    RULE_HAS_CALLERS_FRAME_POINTER = 1 << 11, /* so the chain's next link skips its caller */
    RULE_MAY_HIDE_C_FRAMES = 1 << 12,         /* see step_over_c_frames in walk_copy.c */
};

/*
 * Start from a zeroed one. Registers that it does not restore keep their values, and the stack
 * pointer becomes the CFA. Then the return register holds the caller's address.
 * Rules are compared as bytes, so they have no padding.
 */
struct rule {
    uint8_t kind;
    uint8_t methods; /* enum stack_method bits; any of them implies RULE_DOUBTFUL */
    uint8_t return_register;
    uint8_t restored_count;
    uint16_t flags;
    uint16_t plain_span;   /* set by the cache; if not 0, it reads only these bytes below the CFA */
    int32_t return_offset; /* of such a rule: where from the CFA the return address is */
    uint32_t regained;     /* of such a rule: a bit for each callee-saved register that it loads */
    struct saved_at cfa;
    struct saved_at restored[RULE_MAX_RESTORED];
};

/* CFA = base + offset. */
static inline struct rule rule_step(unsigned base, int32_t offset, unsigned return_register)
{
    return (struct rule){
        .kind = RULE_STEP,
        .return_register = (uint8_t)return_register,
        .cfa = {.kind = LOCATION_VALUE, .base = (uint8_t)base, .offset = offset},
    };
}

static inline struct saved_at *rule_location(const struct rule *rule, unsigned target)
{
    for (uint32_t i = 0; i < rule->restored_count; i++)
        if (rule->restored[i].target == target)
            return (struct saved_at *)&rule->restored[i];
    return NULL;
}

/* Replaces what the rule said of `target`. Past RULE_MAX_RESTORED it becomes RULE_NONE. */
static inline void rule_restore(struct rule *rule, unsigned target, enum location_kind kind,
                                unsigned base, int32_t offset)
{
    struct saved_at *location = rule_location(rule, target);

    if (!location && rule->restored_count == RULE_MAX_RESTORED) {
        rule->kind = RULE_NONE;
        return;
    }
    if (!location)
        location = &rule->restored[rule->restored_count++];
    *location = (struct saved_at){
        .kind = kind, .base = (uint8_t)base, .target = (uint8_t)target, .offset = offset};
}

/* The usual case: the register was saved at CFA + offset. */
static inline void rule_saved_at(struct rule *rule, unsigned target, int32_t offset)
{
    rule_restore(rule, target, LOCATION_MEMORY, REGISTER_CFA, offset);
}

/* The caller's values of these registers are lost. */
static inline void rule_forget(struct rule *rule, uint64_t registers)
{
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (registers & REGISTER_BIT(number))
            rule_restore(rule, number, LOCATION_UNKNOWN, 0, 0);
}

#endif
