#include "symbolize/unwind/x86/paths.h"

#define MAX_INSTRUCTIONS 32768

static bool has_bit(const uint8_t *bits, uint64_t number)
{
    return bits[number / 8] >> number % 8 & 1;
}

static void set_bit(uint8_t *bits, uint64_t number)
{
    bits[number / 8] |= 1U << number % 8;
}

/* 32-bit code pushes arguments, and does not take them back after a call that never returns. */
static void find_jump_targets(struct x86_trace *trace)
{
    struct x86_instruction next;

    memset(trace->jumped_to, 0, sizeof(trace->jumped_to));
    if (trace->word == 8 || !trace->code->is_one_function)
        return;
    for (uint64_t at = 0; at < JUMP_TARGET_BITS && x86_decode_in(trace->code, at, &next);
         at += next.length)
        if ((x86_is_jump(&next) || x86_is_branch(&next)) &&
            x86_target(&next, at) < JUMP_TARGET_BITS)
            set_bit(trace->jumped_to, x86_target(&next, at));
}

static bool is_jumped_to(const struct x86_trace *trace, uint64_t address)
{
    struct x86_instruction next;

    for (uint64_t at = address - trace->code->start; at < JUMP_TARGET_BITS; at += next.length) {
        if (has_bit(trace->jumped_to, at))
            return true;
        if (!x86_decode_in(trace->code, at, &next) || !x86_is_padding(&next))
            break;
    }
    return false;
}

void x86_postpone(struct x86_trace *trace, const struct x86_path *path, uint64_t address)
{
    if (trace->pending_count == MAX_PENDING ||
        (!path->follows_call && has_bit(trace->seen, (address - trace->code->start) % SEEN_BITS)))
        return;

    struct x86_path *postponed = &trace->pending[trace->pending_count++];
    *postponed = *path;
    postponed->address = address;
    postponed->is_unlikely = path->follows_call && is_jumped_to(trace, address);
}

/* Padding, or a function's first instruction: the call before it does not return. */
static bool lies_between_functions(const struct x86_instruction *instruction)
{
    return instruction->opcode == X86_MAP_0F + 0x1f || instruction->opcode == X86_MAP_0F + 0x1e;
}

static struct x86_value compared_with_sp(const struct x86_path *path,
                                         const struct x86_instruction *instruction)
{
    unsigned other = instruction->reg == X86_SP  ? instruction->rm
                     : instruction->rm == X86_SP ? instruction->reg
                                                 : X86_NO_REGISTER;

    return (instruction->opcode == 0x39 || instruction->opcode == 0x3b) && other != X86_NO_REGISTER
               ? path->state.registers[other]
               : (struct x86_value){0};
}

static void branch(struct x86_trace *trace, struct x86_path *path,
                   const struct x86_instruction *instruction, uint64_t target)
{
    struct x86_value sp_limit = compared_with_sp(path, &path->last);

    path->has_branched = true;
    /* A large frame is probed in a loop, which ends when sp has reached a limit: cmp; jne. */
    if (instruction->opcode == 0x75 && target < path->address && sp_limit.base) {
        path->state.registers[X86_SP] = sp_limit;
    } else if (trace->seeks_return && trace->budget < MAX_INSTRUCTIONS - 256 &&
               target > path->address) {
        /* In a long function, such as unrolled assembly, skipping ahead finds the return sooner. */
        x86_postpone(trace, path, path->address);
        path->address = target;
    } else {
        x86_postpone(trace, path, target);
    }
}

/* A switch's table is not at hand, but what follows the jump is nearly always one of its cases. */
static enum x86_flow jump_through_pointer(struct x86_trace *trace, struct x86_path *path,
                                          const struct x86_instruction *jump)
{
    struct x86_instruction next;
    bool is_switch = x86_is_switch(jump, &path->last);

    path->last = *jump;
    if (!is_switch)
        return JUMPS_AWAY;
    path->address += jump->length;
    while (x86_decode_in(trace->code, path->address - trace->code->start, &next) &&
           x86_is_padding(&next))
        path->address += next.length;
    path->follows_call = true; /* so that surer paths are taken first */
    x86_postpone(trace, path, path->address);
    return ENDS;
}

enum x86_flow x86_advance(struct x86_trace *trace, struct x86_path *path)
{
    uint64_t offset = path->address - trace->code->start;
    struct x86_instruction instruction;

    if (!trace->budget || has_bit(trace->seen, offset % SEEN_BITS) ||
        !x86_decode_in(trace->code, offset, &instruction))
        return ENDS;
    set_bit(trace->seen, offset % SEEN_BITS);
    trace->budget--;

    /* A jump through a fixed slot is a tail call. */
    if (x86_is_return(&instruction) ||
        (x86_is_indirect_jump(&instruction) && instruction.is_fixed_address))
        return RETURNS;
    if (x86_is_indirect_jump(&instruction))
        return jump_through_pointer(trace, path, &instruction);
    if (x86_is_trap(&instruction) || (path->follows_call && !trace->code->is_one_function &&
                                      lies_between_functions(&instruction)))
        return ENDS;

    uint64_t target = x86_target(&instruction, path->address);
    path->address += instruction.length;
    path->follows_call = x86_is_direct_call(&instruction) || x86_is_indirect_call(&instruction);
    if (path->follows_call) {
        path->sp_at_call = path->state.registers[X86_SP];
        path->after_call = path->address;
    } else if (x86_is_jump(&instruction)) {
        path->address = target;
    } else if (x86_is_branch(&instruction)) {
        branch(trace, path, &instruction, target);
    } else {
        x86_execute(&path->state, &instruction);
    }
    path->last = instruction;
    return path->follows_call ? CALLS : GOES_ON;
}

void x86_begin(struct x86_trace *trace, const struct x86_code *code, uint64_t address,
               bool after_call, bool seeks_return)
{
    struct x86_path path = {.state = x86_state_at_start(code->architecture->word_size),
                            .after_call = address,
                            .follows_call = after_call};

    trace->code = code;
    trace->word = code->architecture->word_size;
    trace->seeks_return = seeks_return;
    trace->budget = MAX_INSTRUCTIONS;
    trace->pending_count = 0;
    memset(trace->seen, 0, sizeof(trace->seen));
    find_jump_targets(trace);
    if (after_call)
        path.sp_at_call = x86_first_value(X86_SP);
    x86_postpone(trace, &path, address);
}

struct x86_path x86_next_path(struct x86_trace *trace)
{
    size_t chosen = trace->pending_count - 1;

    while (chosen && trace->pending[chosen].follows_call)
        chosen--;
    while (chosen + 1 < trace->pending_count && trace->pending[chosen].is_unlikely)
        chosen++;

    struct x86_path path = trace->pending[chosen];
    trace->pending_count--;
    memmove(&trace->pending[chosen], &trace->pending[chosen + 1],
            (trace->pending_count - chosen) * sizeof(path));
    return path;
}

bool x86_may_follow_function(const struct x86_code *code, uint64_t offset)
{
    struct x86_instruction last;

    for (unsigned length = 1; length <= 11 && length <= offset; length++)
        if (x86_decode_in(code, offset - length, &last) && last.length == length &&
            (x86_ends_run(&last) || x86_is_padding(&last) || x86_is_direct_call(&last)))
            return true;
    return false;
}
