/* Runs from a function's entry to the site: its prologue shows where the registers are. */
#include "symbolize/unwind/x86/paths.h"

#define MAX_ENTRY_DISTANCE 8192
#define MAX_GUESSED_ENTRIES 24
#define ANY_COMPUTED_GOTO UINT64_MAX /* as the address to trace to */

/* A tail call comes after the epilogue, so a jump with the frame in place stays in the function. */
static bool has_frame_in_place(const struct x86_path *path)
{
    int32_t offset;

    return x86_distance(path->state.registers[X86_SP], x86_first_value(X86_SP), &offset) &&
           offset < 0;
}

/* The state at `address`, in terms of the registers at `entry`. */
static bool trace_from(const struct x86_code *code, uint64_t entry, uint64_t address,
                       bool after_call, struct x86_path *found)
{
    struct x86_trace trace;

    for (x86_begin(&trace, code, entry, false, false); trace.pending_count;) {
        struct x86_path path = x86_next_path(&trace);
        enum x86_flow flow = GOES_ON;

        while (flow == GOES_ON && path.address != address)
            flow = x86_advance(&trace, &path);
        /* A return address can be jumped to as well, by a path with another frame. */
        if (address == ANY_COMPUTED_GOTO
                ? flow == JUMPS_AWAY && has_frame_in_place(&path)
                : path.address == address && flow == (after_call ? CALLS : GOES_ON)) {
            *found = path;
            return true;
        }
        if (flow == CALLS)
            x86_postpone(&trace, &path, path.address);
    }
    return false;
}

/* At the entry the stack pointer was at the return address. */
static bool rule_from(const struct x86_code *code, uint64_t entry, uint64_t address,
                      bool after_call, struct rule *rule)
{
    const struct x86_value first_sp = x86_first_value(X86_SP);
    int32_t word = code->architecture->word_size;
    struct x86_path path;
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
    x86_start_rule(code, base, word - offset, rule);
    rule_saved_at(rule, code->architecture->pc, -word);
    for (unsigned number = 0; number < X86_REGISTER_COUNT; number++) {
        if (!x86_is_callee_saved(code, number))
            continue;
        if (x86_distance(x86_stored_at(&state, x86_first_value(number)), first_sp, &offset))
            rule_saved_at(rule, x86_dwarf_number(code, number), offset - word);
        else if (!x86_is_same(state.registers[number], x86_first_value(number)))
            rule_forget(rule, REGISTER_BIT(x86_dwarf_number(code, number)));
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
    struct x86_path path;

    if (!trace_from(code, code->start, address, after_call, &path))
        return false;
    for (unsigned encoded = 0; encoded < X86_REGISTER_COUNT; encoded++)
        if (x86_dwarf_number(code, encoded) == number)
            return x86_distance(path.state.registers[encoded], path.state.registers[X86_SP],
                                distance);
    return false;
}

static bool starts_prologue(const struct x86_code *code, uint64_t offset)
{
    struct x86_instruction first;

    if (!x86_decode_in(code, offset, &first))
        return false;
    if (first.opcode >= 0x50 && first.opcode <= 0x57)
        return x86_is_callee_saved(code, first.in_opcode);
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
            !x86_may_follow_function(code, entry - code->start))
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
