/* Follows the paths through x86 code from one address, each instruction once. */
#ifndef PMC_SYMBOLIZE_UNWIND_X86_PATHS_H
#define PMC_SYMBOLIZE_UNWIND_X86_PATHS_H

#include "symbolize/unwind/x86/flow.h"
#include "symbolize/unwind/x86/symbolic.h"
#include "symbolize/unwind/x86/trace.h"

#define MAX_PENDING 128
#define SEEN_BITS 131072
#define JUMP_TARGET_BITS 32768
#define STACK_ALIGNMENT 16

struct x86_path {
    uint64_t address;
    struct x86_state state;
    struct x86_value sp_at_call; /* of the last call */
    uint64_t after_call;         /* its return address */
    struct x86_instruction last;
    bool follows_call;
    bool has_branched;
    bool is_unlikely; /* it follows a call at a place that is jumped to */
};

/* About 130 KB, on the stack. */
struct x86_trace {
    const struct x86_code *code;
    int32_t word;
    bool seeks_return;
    struct x86_path pending[MAX_PENDING];
    size_t pending_count;
    size_t budget;
    uint8_t seen[SEEN_BITS / 8]; /* by address; a collision only closes a path */
    uint8_t jumped_to[JUMP_TARGET_BITS / 8];
};

enum x86_flow {
    GOES_ON,
    CALLS,
    RETURNS,
    JUMPS_AWAY, /* through a pointer */
    ENDS
};

/* Makes `address` the one pending path. */
void x86_begin(struct x86_trace *trace, const struct x86_code *code, uint64_t address,
               bool after_call, bool seeks_return);

/* What comes after a call may not be reached at all, so every other path is taken first. */
struct x86_path x86_next_path(struct x86_trace *trace);

/* Executes one instruction. At a return, the stack pointer is left at the return address. */
enum x86_flow x86_advance(struct x86_trace *trace, struct x86_path *path);

/* Makes a copy of the path pending at `address`, unless that has been run or too many wait. */
void x86_postpone(struct x86_trace *trace, const struct x86_path *path, uint64_t address);

/* Whether an instruction that nothing runs on from, or padding, may end at `offset`. */
bool x86_may_follow_function(const struct x86_code *code, uint64_t offset);

static inline bool x86_decode_in(const struct x86_code *code, uint64_t offset,
                                 struct x86_instruction *instruction)
{
    return offset < code->size && x86_decode(code->code + offset, code->size - (size_t)offset,
                                             code->architecture->word_size == 8, instruction);
}

/* DWARF's number for each register of the encoding. On 32 bits the two are the same. */
static inline unsigned x86_dwarf_number(const struct x86_code *code, unsigned number)
{
    static const uint8_t first_eight[] = {0, 2, 1, 3, 7, 6, 4, 5};

    return code->architecture->word_size == 8 && number < 8 ? first_eight[number] : number;
}

static inline bool x86_is_callee_saved(const struct x86_code *code, unsigned number)
{
    return code->architecture->callee_saved & REGISTER_BIT(x86_dwarf_number(code, number));
}

static inline void x86_start_rule(const struct x86_code *code, unsigned base, int32_t offset,
                                  struct rule *rule)
{
    *rule = rule_step(x86_dwarf_number(code, base), offset, code->architecture->pc);
    rule->methods = STACK_BY_INSTRUCTIONS;
}

#endif
