/* What a walk takes and gives. */
#ifndef PMC_UNWIND_STACK_H
#define PMC_UNWIND_STACK_H

#include "symbolize/address_space.h"

/* What a thread's earlier stacks looked like, for joining. A NULL pointer is an empty history. */
struct stack_history;

/* Marks an entry of a chain as the address of a call that the processor itself recorded. */
#define CHAIN_RECORDED_CALL (UINT64_C(1) << 63)

/* Arrays of 64-bit words may be misaligned. */
struct unwind_input {
    const struct address_space *space;
    enum arch kernel_arch; /* decides the order of `registers` */
    bool task_is_32_bit;

    /* With no registers, the stack is the frame-pointer chain alone. */
    const uint8_t *registers; /* one word per bit of register_mask */
    uint64_t register_mask;
    const uint8_t *stack; /* from the stack pointer upward */
    size_t stack_size;

    /* The user part of the kernel's frame-pointer chain, without markers, the pc first. */
    const uint8_t *chain;
    size_t chain_length;

    struct stack_history **history; /* the thread's own, which the walk updates; or NULL */
};

struct frame {
    struct module *module; /* NULL when nothing is mapped there, or for a level that is missing */
    uint64_t address;      /* the module's own; for a caller, inside its call instruction */
};

/* Tells one call in progress from another that returns to the same address. */
struct activation {
    uint64_t sp;
    uint64_t fingerprint; /* of its address and its callee-saved registers; 0 when not known */
};

struct unwind_result {
    const struct frame *frames; /* innermost first; valid until the next walk */
    size_t count;
    enum stack_end end;
    unsigned methods;    /* enum stack_method bits */
    uint64_t copy_start; /* the sampled stack pointer; 0 without registers */
    bool copy_ran_out;   /* even if other means then completed the stack */

    const struct activation *activations; /* one for each frame, for joining */
    bool is_ambiguous; /* other callers have been seen to give the same activations */
};

#endif
