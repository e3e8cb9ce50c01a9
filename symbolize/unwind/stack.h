/* What a walk takes and gives. */
#ifndef PMC_UNWIND_STACK_H
#define PMC_UNWIND_STACK_H

#include "symbolize/address_space.h"

/* What a thread's earlier stacks looked like, for joining. A NULL pointer is an empty history. */
struct stack_history;

/* Marks an entry of a chain as the address of a call that the processor itself recorded. */
#define CHAIN_RECORDED_CALL (UINT64_C(1) << 63)

/* Bytes that were read from a running thread's stack. A zeroed one stands for none. */
struct stack_reading {
    uint64_t time, start;
    const uint8_t *bytes;
    size_t size;
};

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

    /* Of a precise sample in user mode, or else 0: its address, which may be older than the rest.
     */
    uint64_t precise_pc;
    bool is_past_instruction; /* the registers may be from after that instruction */

    struct stack_history **history; /* the thread's own, which the walk updates; or NULL */
    uint64_t time;

    /*
     * For a running thread, or else NULL. Called when the copy runs out, to give the readings that
     * are closest to `time` and hold the stack from the address `needed` upward.
     */
    void (*read_stack)(void *reader, uint64_t needed, struct stack_reading *before,
                       struct stack_reading *after);
    void *reader;
};

struct frame {
    struct module *module; /* NULL when nothing is mapped there, or for a level that is missing */
    uint64_t address;      /* the module's own; for a caller, inside its call instruction */
};

#define ACTIVATION_REGISTERS 8
#define REGISTER_HASH_KNOWN 1
#define REGISTER_HASH_POINTER 2 /* the value may point to an object outside the stack */

/* Tells one call in progress from another. All 0 for a frame that was not found in memory. */
struct activation {
    uint64_t sp;
    uint64_t return_address;
    uint64_t return_slot;                     /* where that was stored, or 0 for a register */
    uint16_t registers[ACTIVATION_REGISTERS]; /* hashes of the callee-saved; 0 where not known */
};

struct change_window {
    uint64_t start, end;
};

/* What the readings of a running thread showed about a sample's outer frames. */
struct join_evidence {
    /* Between the sightings of the joined frames before and after it. UINT64_MAX with only one. */
    uint64_t unseen_for;

    /* When one set of callers gave way to another above the same frames. Zeroed if none did. */
    struct change_window change;
};

struct unwind_result {
    const struct frame *frames; /* innermost first; valid until the next walk */
    size_t count;
    enum stack_end end;
    unsigned methods;    /* enum stack_method bits */
    uint64_t copy_start; /* the sampled stack pointer; 0 without registers */
    bool copy_ran_out;   /* even if other means then completed the stack */
    bool wants_chain;    /* the kernel's chain could go on from where the copy ended */

    const struct activation *activations; /* one for each frame, for joining */
    bool is_ambiguous;                    /* other callers may well give the same activations */

    /* Only with read_stack. */
    struct join_evidence evidence;
    size_t joined_count;  /* so many of the outermost frames rest on it */
    unsigned own_methods; /* those of the other frames */
};

#endif
