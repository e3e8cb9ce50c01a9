/* Runs from the site until the function ends: its epilogue shows where the registers are. */
#include "symbolize/unwind/x86/paths.h"

#define MAX_THUNK_BYTES 32
#define MAX_SUBROUTINE_INSTRUCTIONS 2048
#define MAX_SUBROUTINE_DEPTH 4

/* Says where the path that has come to a return got the register's value for the caller. */
static void restore(const struct x86_code *code, struct x86_value value, struct x86_value cfa,
                    unsigned number, struct rule *rule)
{
    struct x86_value slot = x86_loaded_from(value);
    unsigned target = x86_dwarf_number(code, number);
    int32_t offset;

    if (x86_is_same(value, x86_first_value(number)))
        return;
    if (x86_distance(slot, cfa, &offset))
        rule_saved_at(rule, target, offset);
    else if (slot.base && slot.base <= X86_REGISTER_COUNT && !slot.loads)
        rule_restore(rule, target, LOCATION_MEMORY, x86_dwarf_number(code, slot.base - 1U),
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

    for (int i = 0; i < MAX_SUBROUTINE_INSTRUCTIONS && x86_decode_in(code, at - code->start, &next);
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
static bool rule_before(const struct x86_trace *trace, const struct x86_path *path,
                        struct rule *rule)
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
    x86_start_rule(code, sp.base - 1U, cfa.offsets[0], rule);
    if (sp.loads)
        rule->cfa.kind = LOCATION_MEMORY;
    if (above_cfa)
        rule_restore(rule, code->architecture->sp, LOCATION_VALUE, REGISTER_CFA, above_cfa);
    rule_saved_at(rule, code->architecture->pc, above_cfa - trace->word);
    for (unsigned number = 0; number < X86_REGISTER_COUNT; number++)
        if (x86_is_callee_saved(code, number))
            restore(code, path->state.registers[number], cfa, number, rule);
    return true;
}

/* The jump takes the place of a return, as when a fiber library resumes another stack. */
static bool rule_before_resuming(const struct x86_trace *trace, struct x86_path *path,
                                 struct rule *rule)
{
    const struct x86_code *code = trace->code;
    struct x86_value *sp = &path->state.registers[X86_SP];

    if (path->last.rm == X86_NO_REGISTER || !x86_is_from(*sp, X86_SP) || sp->loads ||
        sp->offsets[0] < 0)
        return false;

    struct x86_value target = path->state.registers[path->last.rm];
    int32_t offset;

    x86_start_rule(code, X86_SP, sp->offsets[0], rule);
    rule->flags = RULE_NEEDS_CONFIRMED_CALL;
    for (unsigned number = 0; number < X86_REGISTER_COUNT; number++)
        if (x86_is_callee_saved(code, number))
            restore(code, path->state.registers[number], *sp, number, rule);
    if (x86_distance(x86_loaded_from(target), *sp, &offset))
        rule_saved_at(rule, code->architecture->pc, offset);
    else if (x86_is_same(target, x86_first_value(path->last.rm)))
        rule_restore(rule, code->architecture->pc, LOCATION_VALUE,
                     x86_dwarf_number(code, path->last.rm), 0);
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
    struct x86_trace trace;

    for (x86_begin(&trace, code, address, after_call, true); trace.pending_count;) {
        struct x86_path path = x86_next_path(&trace);
        enum x86_flow flow;

        do
            flow = x86_advance(&trace, &path);
        while (flow == GOES_ON);
        if (flow == CALLS)
            x86_postpone(&trace, &path, path.address);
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

    if (code->is_one_function || !x86_may_follow_function(code, at))
        return false;
    for (uint64_t end = at + MAX_THUNK_BYTES; at < end && x86_decode_in(code, at, &next);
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
