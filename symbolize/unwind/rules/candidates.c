#include "symbolize/unwind/rules/candidates.h"

#include "symbolize/unwind/x86/trace.h"

void offer_rule(struct candidates *candidates, struct rule rule)
{
    rule.flags |= RULE_DOUBTFUL;
    if (candidates->count < RULE_MAX_ATTEMPTS)
        candidates->rules[candidates->count++] = rule;
}

void offer_frame_pointer(struct candidates *candidates, const struct site *site, unsigned flags)
{
    struct site generic = *site;
    struct rule rule = {0};

    for (generic.attempt = 0; generic.attempt < RULE_MAX_ATTEMPTS &&
                              site->architecture->rule_without_cfi(&generic, &rule);
         generic.attempt++) {
        rule.flags |= rule.cfa.base == site->architecture->fp ? flags : 0;
        offer_rule(candidates, rule);
        rule = (struct rule){0};
    }
}

bool trace_to_return(const struct site *site, uint64_t start, uint64_t end, size_t reach,
                     struct rule *rule)
{
    uint8_t bytes[2 * TRACE_REACH_FAR];
    struct x86_code code = {site->architecture, bytes, site->address, .is_one_function = end != 0};

    if (site->architecture->id != ARCH_X86_64)
        return false;
    if (end)
        code.start = site->address - start < reach ? start : site->address - reach;
    code.size =
        jit_read(module_jit(site->module), code.start, bytes,
                 end && end - code.start < 2 * reach ? (size_t)(end - code.start) : 2 * reach);
    *rule = (struct rule){0};
    return code.size > site->address - code.start &&
           x86_rule_to_return(&code, site->address + site->is_caller, site->is_caller, rule);
}

bool trace_from_sp(const struct site *site, uint64_t start, uint64_t end, struct rule *rule)
{
    return trace_to_return(site, start, end, TRACE_REACH_NEAR, rule) &&
           rule->cfa.kind == LOCATION_VALUE && rule->cfa.base == site->architecture->sp;
}

struct rule fixed_frame_rule(const struct architecture *architecture, int32_t size)
{
    struct rule rule = rule_step(architecture->sp, size, architecture->pc);

    rule.methods = STACK_BY_INSTRUCTIONS;
    rule_forget(&rule, architecture->callee_saved & ~REGISTER_BIT(architecture->fp));
    rule_saved_at(&rule, architecture->pc, -WORD);
    if (size > WORD)
        rule_saved_at(&rule, architecture->fp, -2 * WORD);
    return rule;
}
