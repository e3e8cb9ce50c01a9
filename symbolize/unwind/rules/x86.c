/* x86-64, and 32-bit x86, whose registers the kernel samples in the same order. */
#include "symbolize/unwind/rules/x86_calls.h"
#include "symbolize/unwind/rules/x86_file.h"
#include "symbolize/unwind/rules/x86_known.h"
#include "symbolize/unwind/x86/trace.h"

#define NONE REGISTER_NONE

#define MAX_ENTRY_BYTES 256
#define TRACE_REACH 65536 /* on either side of a site that no symbol holds */

/* The kernel's order: ax bx cx dx si di bp sp ip flags cs ss ds es fs gs, then r8 to r15. */
static const uint8_t sampled_64[] = {0,    3,    2,    1,    4, 5, 6,  7,  16, NONE, NONE, NONE,
                                     NONE, NONE, NONE, NONE, 8, 9, 10, 11, 12, 13,   14,   15};
static const uint8_t sampled_32[] = {0, 3, 1, 2, 6, 7, 5, 4, 8};

static uint64_t entry_code_size(struct module *module, uint64_t entry)
{
    struct x86_instruction next;
    bool follows_call = false;
    uint64_t size = 0;

    /* Padding after a call lies between two functions. */
    while (size < MAX_ENTRY_BYTES && x86_decode_at(module, entry + size, &next) &&
           !(follows_call && x86_is_padding(&next))) {
        size += next.length;
        if (x86_ends_run(&next))
            break;
        follows_call = x86_is_direct_call(&next);
    }
    return size;
}

static struct rule frame_pointer_rule(const struct architecture *architecture)
{
    int word = architecture->word_size;
    struct rule rule = rule_step(architecture->fp, 2 * word, architecture->pc);

    rule.methods = STACK_BY_FRAME_POINTER;
    rule_forget(&rule, architecture->callee_saved);
    rule_saved_at(&rule, architecture->fp, -2 * word);
    rule_saved_at(&rule, architecture->pc, -word);
    return rule;
}

static bool keeps_frame_pointer(const struct architecture *architecture, const struct rule *rule)
{
    const struct saved_at *saved = rule_location(rule, architecture->fp);

    /* GCC realigns the stack with an expression for the CFA, and says that bp is saved at bp. */
    if (saved && saved->kind == LOCATION_MEMORY && saved->base == architecture->fp)
        return !saved->offset;
    return saved && saved->kind == LOCATION_MEMORY && rule->cfa.kind == LOCATION_VALUE &&
           rule->cfa.base == architecture->fp && rule->cfa.offset == 2 * architecture->word_size;
}

static struct x86_code code_in(const struct site *site, struct code_range range,
                               bool is_one_function)
{
    struct cursor code = x86_code_at(site->module, range.start);

    return (struct x86_code){
        .architecture = site->architecture,
        .code = code.at,
        .start = range.start,
        .size = code.left < range.end - range.start ? code.left : (size_t)(range.end - range.start),
        .is_one_function = is_one_function};
}

/* The site's function, or else as much of its surroundings as one segment holds. */
static struct x86_code code_around(const struct site *site)
{
    struct code_range range;
    uint64_t back = TRACE_REACH;

    if (module_symbol_range(site->module, site->address, &range))
        return code_in(site, range, true);

    uint64_t start = site->address;
    for (; back; back /= 2)
        if (site->address - start < TRACE_REACH &&
            x86_code_at(site->module, start - back).left > site->address - start + back)
            start -= back;
    return code_in(site, (struct code_range){.start = start, .end = site->address + TRACE_REACH},
                   false);
}

static bool register_above_sp(const struct site *site, unsigned number, int32_t *distance)
{
    struct code_range range;

    if (!x86_function_range(site->module, site->address, &range))
        return false;

    struct x86_code code = code_in(site, range, true);
    return x86_register_above_sp(&code, site->address + site->is_caller, site->is_caller, number,
                                 distance);
}

/* Tries each way to derive a rule, best first. Attempt n gets the nth rule that is found. */
static bool file_rule(const struct site *site, struct rule *rule)
{
    static bool (*const ways[])(const struct x86_code *, uint64_t, bool, struct rule *) = {
        x86_rule_from_entry,    x86_rule_to_return,          x86_rule_from_computed_goto,
        x86_rule_to_resumption, x86_rule_from_guessed_entry, x86_rule_to_tail_call};
    unsigned to_skip = site->attempt;
    bool found = false;

    if (x86_known_rule(site, rule))
        return rule->kind != RULE_NONE;

    struct x86_code code = code_around(site);
    for (size_t i = 0; i < ARRAY_COUNT(ways) && !found; i++)
        found =
            ways[i](&code, site->address + site->is_caller, site->is_caller, rule) && !to_skip--;
    if (!found)
        *rule = frame_pointer_rule(site->architecture);
    if (x86_is_after_clone(site))
        rule->flags |= RULE_AFTER_CLONE;
    return found || !to_skip;
}

/*
 * Generated code is not at hand. It usually keeps frame pointers; when interrupted it may have no
 * frame yet, or none at all, and what is on top of the stack decides.
 */
static bool generated_code_rule(const struct site *site, struct rule *rule)
{
    if (site->attempt > !site->is_caller)
        return false;
    *rule = site->attempt ? x86_frameless_rule(site->architecture, 0)
                          : frame_pointer_rule(site->architecture);
    rule->methods = STACK_BY_FRAME_POINTER;
    if (!site->attempt && !site->is_caller)
        rule->flags = RULE_MAY_BE_FRAMELESS;
    return true;
}

static bool rule_without_cfi(const struct site *site, struct rule *rule)
{
    if (module_kind(site->module) == MODULE_JIT)
        return generated_code_rule(site, rule);
    return module_elf(site->module) && file_rule(site, rule);
}

const struct architecture architecture_x86_64 = {
    .id = ARCH_X86_64,
    .word_size = 8,
    .sp = 7,
    .pc = 16,
    .fp = 6,
    .link_register = NONE,
    .callee_saved = 0xf048, /* rbx, rbp, r12 to r15 */
    .tracked = 0x1ffff,
    .sampled_registers = sampled_64,
    .sampled_register_count = ARRAY_COUNT(sampled_64),
    .chain_return_offset = 8,
    .rule_without_cfi = rule_without_cfi,
    .correct_cfi = x86_correct_cfi,
    .register_above_sp = register_above_sp,
    .follows_call = x86_follows_call,
    .check_call = x86_check_call,
    .has_several_callers = x86_has_several_callers,
    .summarize = x86_summarize,
    .function_start = x86_function_start,
    .call_target = x86_call_target,
    .find_call = x86_find_call,
    .keeps_frame_pointer = keeps_frame_pointer,
    .calls_pointer_after = x86_calls_pointer_after,
    .entry_code_size = entry_code_size,
};

const struct architecture architecture_x86_32 = {
    .id = ARCH_X86_32,
    .word_size = 4,
    .sp = 4,
    .pc = 8,
    .fp = 5,
    .link_register = NONE,
    .callee_saved = 0xe8, /* ebx, ebp, esi, edi */
    .tracked = 0x1ff,
    .sampled_registers = sampled_32,
    .sampled_register_count = ARRAY_COUNT(sampled_32),
    .chain_return_offset = 4,
    .rule_without_cfi = rule_without_cfi,
    .correct_cfi = x86_correct_cfi,
    .register_above_sp = register_above_sp,
    .follows_call = x86_follows_call,
    .check_call = x86_check_call,
    .has_several_callers = x86_has_several_callers,
    .summarize = x86_summarize,
    .function_start = x86_function_start,
    .call_target = x86_call_target,
    .find_call = x86_find_call,
    .keeps_frame_pointer = keeps_frame_pointer,
    .calls_pointer_after = x86_calls_pointer_after,
    .entry_code_size = entry_code_size,
};
