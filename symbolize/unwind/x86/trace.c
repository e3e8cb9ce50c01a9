#include "symbolize/unwind/x86/trace.h"

#include "symbolize/unwind/x86/flow.h"
#include "symbolize/unwind/x86/symbolic.h"

#define MAX_INSTRUCTIONS 32768
#define MAX_PENDING 128
#define SEEN_BITS 131072
#define JUMP_TARGET_BITS 32768
#define MAX_ENTRY_DISTANCE 8192
#define MAX_GUESSED_ENTRIES 24
#define MAX_THUNK_BYTES 32
#define MAX_SUBROUTINE_INSTRUCTIONS 2048
#define MAX_SUBROUTINE_DEPTH 4
#define DIRECT_CALL_BYTES 5
#define STACK_ALIGNMENT 16
#define ANY_COMPUTED_GOTO UINT64_MAX /* as the address to trace to */

struct path {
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
struct trace {
    const struct x86_code *code;
    int32_t word;
    bool seeks_return;
    struct path pending[MAX_PENDING];
    size_t pending_count;
    size_t budget;
    uint8_t seen[SEEN_BITS / 8]; /* by address; a collision only closes a path */
    uint8_t jumped_to[JUMP_TARGET_BITS / 8];
};

enum flow {
    GOES_ON,
    CALLS,
    RETURNS,
    JUMPS_AWAY, /* through a pointer */
    ENDS
};

/* DWARF's number for each register of the encoding. On 32 bits the two are the same. */
static unsigned dwarf_number(const struct x86_code *code, unsigned number)
{
    static const uint8_t first_eight[] = {0, 2, 1, 3, 7, 6, 4, 5};

    return code->architecture->word_size == 8 && number < 8 ? first_eight[number] : number;
}

static bool is_callee_saved(const struct x86_code *code, unsigned number)
{
    return code->architecture->callee_saved & REGISTER_BIT(dwarf_number(code, number));
}

static bool has_bit(const uint8_t *bits, uint64_t number)
{
    return bits[number / 8] >> number % 8 & 1;
}

static void set_bit(uint8_t *bits, uint64_t number)
{
    bits[number / 8] |= 1U << number % 8;
}

static bool decode_at(const struct x86_code *code, uint64_t offset,
                      struct x86_instruction *instruction)
{
    return offset < code->size && x86_decode(code->code + offset, code->size - (size_t)offset,
                                             code->architecture->word_size == 8, instruction);
}

/* 32-bit code pushes arguments, and does not take them back after a call that never returns. */
static void find_jump_targets(struct trace *trace)
{
    struct x86_instruction next;

    memset(trace->jumped_to, 0, sizeof(trace->jumped_to));
    if (trace->word == 8 || !trace->code->is_one_function)
        return;
    for (uint64_t at = 0; at < JUMP_TARGET_BITS && decode_at(trace->code, at, &next);
         at += next.length)
        if ((x86_is_jump(&next) || x86_is_branch(&next)) &&
            x86_target(&next, at) < JUMP_TARGET_BITS)
            set_bit(trace->jumped_to, x86_target(&next, at));
}

static bool is_jumped_to(const struct trace *trace, uint64_t address)
{
    struct x86_instruction next;

    for (uint64_t at = address - trace->code->start; at < JUMP_TARGET_BITS; at += next.length) {
        if (has_bit(trace->jumped_to, at))
            return true;
        if (!decode_at(trace->code, at, &next) || !x86_is_padding(&next))
            break;
    }
    return false;
}

static void postpone(struct trace *trace, const struct path *path, uint64_t address)
{
    if (trace->pending_count == MAX_PENDING ||
        (!path->follows_call && has_bit(trace->seen, (address - trace->code->start) % SEEN_BITS)))
        return;

    struct path *postponed = &trace->pending[trace->pending_count++];
    *postponed = *path;
    postponed->address = address;
    postponed->is_unlikely = path->follows_call && is_jumped_to(trace, address);
}

/* Padding, or a function's first instruction: the call before it does not return. */
static bool lies_between_functions(const struct x86_instruction *instruction)
{
    return instruction->opcode == X86_MAP_0F + 0x1f || instruction->opcode == X86_MAP_0F + 0x1e;
}

static struct x86_value compared_with_sp(const struct path *path,
                                         const struct x86_instruction *instruction)
{
    unsigned other = instruction->reg == X86_SP  ? instruction->rm
                     : instruction->rm == X86_SP ? instruction->reg
                                                 : X86_NO_REGISTER;

    return (instruction->opcode == 0x39 || instruction->opcode == 0x3b) && other != X86_NO_REGISTER
               ? path->state.registers[other]
               : (struct x86_value){0};
}

static void branch(struct trace *trace, struct path *path,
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
        postpone(trace, path, path->address);
        path->address = target;
    } else {
        postpone(trace, path, target);
    }
}

/* A switch's table is not at hand, but what follows the jump is nearly always one of its cases. */
static enum flow jump_through_pointer(struct trace *trace, struct path *path,
                                      const struct x86_instruction *jump)
{
    struct x86_instruction next;
    bool is_switch = x86_is_switch(jump, &path->last);

    path->last = *jump;
    if (!is_switch)
        return JUMPS_AWAY;
    path->address += jump->length;
    while (decode_at(trace->code, path->address - trace->code->start, &next) &&
           x86_is_padding(&next))
        path->address += next.length;
    path->follows_call = true; /* so that surer paths are taken first */
    postpone(trace, path, path->address);
    return ENDS;
}

/* Executes one instruction. At a return, the stack pointer is left at the return address. */
static enum flow advance(struct trace *trace, struct path *path)
{
    uint64_t offset = path->address - trace->code->start;
    struct x86_instruction instruction;

    if (!trace->budget || has_bit(trace->seen, offset % SEEN_BITS) ||
        !decode_at(trace->code, offset, &instruction))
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

static void begin(struct trace *trace, const struct x86_code *code, uint64_t address,
                  bool after_call, bool seeks_return)
{
    struct path path = {.state = x86_state_at_start(code->architecture->word_size),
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
    postpone(trace, &path, address);
}

/* What comes after a call may not be reached at all, so every other path is taken first. */
static struct path next_path(struct trace *trace)
{
    size_t chosen = trace->pending_count - 1;

    while (chosen && trace->pending[chosen].follows_call)
        chosen--;
    while (chosen + 1 < trace->pending_count && trace->pending[chosen].is_unlikely)
        chosen++;

    struct path path = trace->pending[chosen];
    trace->pending_count--;
    memmove(&trace->pending[chosen], &trace->pending[chosen + 1],
            (trace->pending_count - chosen) * sizeof(path));
    return path;
}

/* A tail call comes after the epilogue, so a jump with the frame in place stays in the function. */
static bool has_frame_in_place(const struct path *path)
{
    int32_t offset;

    return x86_distance(path->state.registers[X86_SP], x86_first_value(X86_SP), &offset) &&
           offset < 0;
}

/* The state at `address`, in terms of the registers at `entry`. */
static bool trace_from(const struct x86_code *code, uint64_t entry, uint64_t address,
                       bool after_call, struct path *found)
{
    struct trace trace;

    for (begin(&trace, code, entry, false, false); trace.pending_count;) {
        struct path path = next_path(&trace);
        enum flow flow = GOES_ON;

        while (flow == GOES_ON && path.address != address)
            flow = advance(&trace, &path);
        /* A return address can be jumped to as well, by a path with another frame. */
        if (address == ANY_COMPUTED_GOTO
                ? flow == JUMPS_AWAY && has_frame_in_place(&path)
                : path.address == address && flow == (after_call ? CALLS : GOES_ON)) {
            *found = path;
            return true;
        }
        if (flow == CALLS)
            postpone(&trace, &path, path.address);
    }
    return false;
}

static void start_rule(const struct x86_code *code, unsigned base, int32_t offset,
                       struct rule *rule)
{
    *rule = rule_step(dwarf_number(code, base), offset, code->architecture->pc);
    rule->methods = STACK_BY_INSTRUCTIONS;
}

/* At the entry the stack pointer was at the return address. */
static bool rule_from(const struct x86_code *code, uint64_t entry, uint64_t address,
                      bool after_call, struct rule *rule)
{
    const struct x86_value first_sp = x86_first_value(X86_SP);
    int32_t word = code->architecture->word_size;
    struct path path;
    int32_t offset;

    if (!trace_from(code, entry, address, after_call, &path))
        return false;

    const struct x86_state state = path.state;
    bool has_frame =
        x86_is_same(state.registers[X86_BP], x86_stored_at(&state, x86_first_value(X86_BP)));
    unsigned base =
        has_frame || !x86_distance(state.registers[X86_SP], first_sp, &offset) ? X86_BP : X86_SP;
    /* After a branch, any other register may have been changed by a loop that this path skips. */
    for (unsigned other = 0; other < X86_REGISTER_COUNT && !path.has_branched && !after_call &&
                             !x86_distance(state.registers[base], first_sp, &offset);
         other++)
        base = other;
    if (!x86_distance(state.registers[base], first_sp, &offset) || (base == X86_SP && offset > 0))
        return false;
    start_rule(code, base, word - offset, rule);
    rule_saved_at(rule, code->architecture->pc, -word);
    for (unsigned number = 0; number < X86_REGISTER_COUNT; number++) {
        if (!is_callee_saved(code, number))
            continue;
        if (x86_distance(x86_stored_at(&state, x86_first_value(number)), first_sp, &offset))
            rule_saved_at(rule, dwarf_number(code, number), offset - word);
        else if (!x86_is_same(state.registers[number], x86_first_value(number)))
            rule_forget(rule, REGISTER_BIT(dwarf_number(code, number)));
    }
    return true;
}

bool x86_rule_from_entry(const struct x86_code *code, uint64_t address, bool after_call,
                         struct rule *rule)
{
    return code->is_one_function && rule_from(code, code->start, address, after_call, rule);
}

bool x86_rule_from_computed_goto(const struct x86_code *code, uint64_t address, bool after_call,
                                 struct rule *rule)
{
    return code->is_one_function && !rule_from(code, code->start, address, after_call, rule) &&
           rule_from(code, code->start, ANY_COMPUTED_GOTO, true, rule);
}

bool x86_register_above_sp(const struct x86_code *code, uint64_t address, bool after_call,
                           unsigned number, int32_t *distance)
{
    struct path path;

    if (!trace_from(code, code->start, address, after_call, &path))
        return false;
    for (unsigned encoded = 0; encoded < X86_REGISTER_COUNT; encoded++)
        if (dwarf_number(code, encoded) == number)
            return x86_distance(path.state.registers[encoded], path.state.registers[X86_SP],
                                distance);
    return false;
}

/* Whether an instruction that nothing runs on from, or padding, may end at `offset`. */
static bool may_follow_function(const struct x86_code *code, uint64_t offset)
{
    struct x86_instruction last;

    for (unsigned length = 1; length <= 11 && length <= offset; length++)
        if (decode_at(code, offset - length, &last) && last.length == length &&
            (x86_ends_run(&last) || x86_is_padding(&last) || x86_is_direct_call(&last)))
            return true;
    return false;
}

static bool starts_prologue(const struct x86_code *code, uint64_t offset)
{
    struct x86_instruction first;

    if (!decode_at(code, offset, &first))
        return false;
    if (first.opcode >= 0x50 && first.opcode <= 0x57)
        return is_callee_saved(code, first.in_opcode);
    return first.opcode == X86_MAP_0F + 0x1e /* endbr */ ||
           ((first.opcode == 0x81 || first.opcode == 0x83) && (first.reg & 7) == 5 &&
            first.rm == X86_SP && first.is_word_sized);
}

/*
 * A label inside a function can look like an entry, but then the frame comes out empty or
 * incomplete. That shows at a call, where the stack must be aligned. Elsewhere only the caller can
 * tell.
 */
bool x86_rule_from_guessed_entry(const struct x86_code *code, uint64_t address, bool after_call,
                                 struct rule *rule)
{
    unsigned tries = 0;

    for (uint64_t back = after_call; !code->is_one_function && back <= address - code->start &&
                                     back < MAX_ENTRY_DISTANCE && tries < MAX_GUESSED_ENTRIES;
         back++) {
        uint64_t entry = address - back;
        bool has_prologue = starts_prologue(code, entry - code->start);

        if ((!has_prologue && entry % STACK_ALIGNMENT) ||
            !may_follow_function(code, entry - code->start))
            continue;
        tries++;
        if (!rule_from(code, entry, address, after_call, rule))
            continue;
        if (!after_call)
            rule->flags |= RULE_NEEDS_CONFIRMED_CALL;
        if (rule->cfa.base != code->architecture->sp ||
            (after_call ? rule->cfa.offset % STACK_ALIGNMENT == 0
                        : has_prologue || rule->cfa.offset > code->architecture->word_size))
            return true;
    }
    return false;
}

/* Says where the path that has come to a return got the register's value for the caller. */
static void restore(const struct x86_code *code, struct x86_value value, struct x86_value cfa,
                    unsigned number, struct rule *rule)
{
    struct x86_value slot = x86_loaded_from(value);
    unsigned target = dwarf_number(code, number);
    int32_t offset;

    if (x86_is_same(value, x86_first_value(number)))
        return;
    if (x86_distance(slot, cfa, &offset))
        rule_saved_at(rule, target, offset);
    else if (slot.base && slot.base <= X86_REGISTER_COUNT && !slot.loads)
        rule_restore(rule, target, LOCATION_MEMORY, dwarf_number(code, slot.base - 1U),
                     slot.offsets[0]);
    else
        rule_forget(rule, REGISTER_BIT(target));
}

/* Whether a direct call ends at `address`, and the code shows a way back to there. */
static bool surely_returns_to(const struct x86_code *code, uint64_t address)
{
    uint64_t at = address - DIRECT_CALL_BYTES, returns[MAX_SUBROUTINE_DEPTH];
    struct x86_instruction next;
    size_t depth = 0;

    for (int i = 0; i < MAX_SUBROUTINE_INSTRUCTIONS && decode_at(code, at - code->start, &next);
         i++) {
        if (x86_is_direct_call(&next) && depth < MAX_SUBROUTINE_DEPTH) {
            returns[depth++] = at + next.length;
            at = x86_target(&next, at);
        } else if (!depth || x86_is_direct_call(&next) || x86_is_indirect_call(&next) ||
                   x86_is_indirect_jump(&next) || x86_is_trap(&next)) {
            return false;
        } else if (x86_is_return(&next)) {
            at = returns[--depth];
            if (!depth)
                return true;
        } else {
            at = x86_is_jump(&next) ? x86_target(&next, at) : at + next.length;
        }
    }
    return false;
}

/* Here values are in terms of the site, and the path has come to a return. */
static bool rule_before(const struct trace *trace, const struct path *path, struct rule *rule)
{
    const struct x86_code *code = trace->code;
    struct x86_value sp = path->state.registers[X86_SP];
    struct x86_value cfa = sp;
    int32_t above_cfa = 0;

    if (!sp.base || sp.base > X86_REGISTER_COUNT || sp.loads > 1 ||
        (x86_is_from(sp, X86_SP) && !sp.loads && sp.offsets[0] < 0))
        return false;
    /*
     * Compilers align the stack to call on 64 bits. Without that, the path has run into the next
     * function, unless this is assembly that calls a subroutine.
     */
    if (trace->word == 8 && !code->is_one_function && x86_is_same(sp, path->sp_at_call) &&
        !path->follows_call && !surely_returns_to(code, path->after_call))
        return false;

    /* A rule cannot add to a word that it loads, so its CFA is then the saved value itself. */
    if (sp.loads) {
        above_cfa = sp.offsets[1] + trace->word;
        cfa.offsets[1] = 0;
    } else {
        cfa.offsets[0] += trace->word;
    }
    start_rule(code, sp.base - 1U, cfa.offsets[0], rule);
    if (sp.loads)
        rule->cfa.kind = LOCATION_MEMORY;
    if (above_cfa)
        rule_restore(rule, code->architecture->sp, LOCATION_VALUE, REGISTER_CFA, above_cfa);
    rule_saved_at(rule, code->architecture->pc, above_cfa - trace->word);
    for (unsigned number = 0; number < X86_REGISTER_COUNT; number++)
        if (is_callee_saved(code, number))
            restore(code, path->state.registers[number], cfa, number, rule);
    return true;
}

/* The jump takes the place of a return, as when a fiber library resumes another stack. */
static bool rule_before_resuming(const struct trace *trace, struct path *path, struct rule *rule)
{
    const struct x86_code *code = trace->code;
    struct x86_value *sp = &path->state.registers[X86_SP];

    if (path->last.rm == X86_NO_REGISTER || !x86_is_from(*sp, X86_SP) || sp->loads ||
        sp->offsets[0] < 0)
        return false;

    struct x86_value target = path->state.registers[path->last.rm];
    int32_t offset;

    start_rule(code, X86_SP, sp->offsets[0], rule);
    rule->flags = RULE_NEEDS_CONFIRMED_CALL;
    for (unsigned number = 0; number < X86_REGISTER_COUNT; number++)
        if (is_callee_saved(code, number))
            restore(code, path->state.registers[number], *sp, number, rule);
    if (x86_distance(x86_loaded_from(target), *sp, &offset))
        rule_saved_at(rule, code->architecture->pc, offset);
    else if (x86_is_same(target, x86_first_value(path->last.rm)))
        rule_restore(rule, code->architecture->pc, LOCATION_VALUE,
                     dwarf_number(code, path->last.rm), 0);
    return rule_location(rule, code->architecture->pc);
}

enum way_out {
    BY_RETURN,
    BY_RESUMING,
    BY_TAIL_CALL,
};

static bool rule_to(enum way_out way, const struct x86_code *code, uint64_t address,
                    bool after_call, struct rule *rule)
{
    struct trace trace;

    for (begin(&trace, code, address, after_call, true); trace.pending_count;) {
        struct path path = next_path(&trace);
        enum flow flow;

        do
            flow = advance(&trace, &path);
        while (flow == GOES_ON);
        if (flow == CALLS)
            postpone(&trace, &path, path.address);
        else if (flow == (way == BY_RETURN ? RETURNS : JUMPS_AWAY) &&
                 (way == BY_RESUMING ? rule_before_resuming(&trace, &path, rule)
                                     : rule_before(&trace, &path, rule)))
            return true;
    }
    return false;
}

bool x86_rule_to_return(const struct x86_code *code, uint64_t address, bool after_call,
                        struct rule *rule)
{
    return rule_to(BY_RETURN, code, address, after_call, rule);
}

bool x86_rule_to_resumption(const struct x86_code *code, uint64_t address, bool after_call,
                            struct rule *rule)
{
    return !after_call && !rule_to(BY_RETURN, code, address, false, rule) &&
           rule_to(BY_RESUMING, code, address, false, rule);
}

/* Whether a short function ends at `address` or soon after, by jumping to a pointer it was given.
 */
static bool is_in_thunk(const struct x86_code *code, uint64_t address)
{
    struct x86_state state = x86_state_at_start(code->architecture->word_size);
    uint64_t at = address - address % STACK_ALIGNMENT - code->start;
    struct x86_instruction next;

    if (code->is_one_function || !may_follow_function(code, at))
        return false;
    for (uint64_t end = at + MAX_THUNK_BYTES; at < end && decode_at(code, at, &next);
         at += next.length) {
        unsigned pointer = next.rm != X86_NO_REGISTER ? next.rm : next.base;

        if (x86_ends_run(&next) || x86_is_branch(&next))
            return x86_is_indirect_jump(&next) && pointer != X86_NO_REGISTER &&
                   state.registers[pointer].base;
        x86_execute(&state, &next);
    }
    return false;
}

/* An interpreter's jump to its next handler looks the same, except that no epilogue comes first. */
bool x86_rule_to_tail_call(const struct x86_code *code, uint64_t address, bool after_call,
                           struct rule *rule)
{
    return !rule_to(BY_RETURN, code, address, after_call, rule) &&
           rule_to(BY_TAIL_CALL, code, address, after_call, rule) &&
           (rule->cfa.offset > code->architecture->word_size ||
            (!after_call && is_in_thunk(code, address)));
}
