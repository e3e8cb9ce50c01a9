/* What is known of a thread in one of its frames: some registers, and the copy of its stack. */
#ifndef PMC_UNWIND_MACHINE_H
#define PMC_UNWIND_MACHINE_H

#include "internal/cursor.h"
#include "internal/prefetch.h"
#include "symbolize/unwind/architecture.h"
#include "symbolize/unwind/stack.h"

/* Each frame's place depends on the last, so the processor cannot fetch ahead by itself. */
#define MACHINE_READ_AHEAD 1024

struct machine {
    uint64_t registers[REGISTER_COUNT + 1]; /* the last is REGISTER_CFA */
    uint64_t known;                         /* a bit for each */
    uint64_t word_mask;
    size_t word_size;

    const uint8_t *stack;
    uint64_t stack_start;
    size_t stack_size;
};

/* As it was when sampled. False unless the sample has the stack pointer and the pc. */
bool machine_start(struct machine *machine, const struct architecture *architecture,
                   const struct unwind_input *input);

enum fetch {
    FETCH_DONE,
    FETCH_UNKNOWN,    /* it needs a register that is lost, or makes no sense */
    FETCH_ABOVE_COPY, /* it needs memory past the end of the copy */
    FETCH_BELOW_COPY,
};

static inline enum fetch machine_load(const struct machine *machine, uint64_t address, size_t size,
                                      uint64_t *value)
{
    struct cursor cursor = cursor_over(machine->stack, machine->stack_size);

    cursor_take(&cursor, address - machine->stack_start);
    /* A constant size makes each of the usual cases one load. */
    *value = size == 8   ? cursor_u64(&cursor)
             : size == 4 ? cursor_u32(&cursor)
                         : cursor_uint(&cursor, size);
    if (!cursor.failed)
        return FETCH_DONE;
    return address < machine->stack_start ? FETCH_BELOW_COPY : FETCH_ABOVE_COPY;
}

/* For a step from `sp` to `caller_sp`, which is in the copy. */
static inline void machine_prefetch_ahead(const struct machine *machine, uint64_t sp,
                                          uint64_t caller_sp)
{
    size_t step =
        caller_sp - sp < MACHINE_READ_AHEAD ? (size_t)(caller_sp - sp) : MACHINE_READ_AHEAD;
    size_t end = (size_t)(caller_sp - machine->stack_start) + MACHINE_READ_AHEAD;

    if (end <= machine->stack_size)
        prefetch_bytes(machine->stack + end - step, step);
}

static inline bool machine_knows(const struct machine *machine, uint64_t number)
{
    return number <= REGISTER_CFA && (machine->known & REGISTER_BIT(number));
}

static inline void machine_set(struct machine *machine, unsigned number, uint64_t value)
{
    machine->registers[number] = value;
    machine->known |= REGISTER_BIT(number);
}

#endif
