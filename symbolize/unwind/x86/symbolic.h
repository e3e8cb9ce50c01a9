/*
 * Follows what x86 instructions do to the general registers and the stack, in terms of the values
 * that the registers had where the following began.
 */
#ifndef PMC_SYMBOLIZE_UNWIND_X86_SYMBOLIC_H
#define PMC_SYMBOLIZE_UNWIND_X86_SYMBOLIC_H

#include "symbolize/x86/decode.h"

#define X86_MAX_LOADS 2
#define X86_MAX_STORES 12

/*
 * The base plus offsets[0]; then, `loads` times, the word there plus the next offset. A zeroed one
 * is unknown.
 */
struct x86_value {
    /* A first register's number plus 1. Higher ones stand for a stack pointer once realigned. */
    uint8_t base;
    uint8_t loads;
    int32_t offsets[X86_MAX_LOADS + 1];
};

struct x86_store {
    struct x86_value address, value;
};

struct x86_state {
    struct x86_value registers[X86_REGISTER_COUNT];
    struct x86_store stores[X86_MAX_STORES]; /* the first ones, as a prologue's matter most */
    uint8_t last_base;
    int8_t word_size;
};

static inline struct x86_value x86_first_value(unsigned number)
{
    return (struct x86_value){.base = (uint8_t)(number + 1)};
}

static inline bool x86_is_from(struct x86_value value, unsigned number)
{
    return value.base == number + 1;
}

/* Whether both are known, and `a` lies a constant `*distance` above `b`. */
bool x86_distance(struct x86_value a, struct x86_value b, int32_t *distance);

bool x86_is_same(struct x86_value a, struct x86_value b);

/* The address that `value` is the content of; unknown if it is not just that. */
struct x86_value x86_loaded_from(struct x86_value value);

/* Where `value` has been stored; unknown if nowhere. */
struct x86_value x86_stored_at(const struct x86_state *state, struct x86_value value);

struct x86_state x86_state_at_start(int word_size);

/* For an instruction that goes on to the next. Only the common ones are understood. */
void x86_execute(struct x86_state *state, const struct x86_instruction *instruction);

#endif
