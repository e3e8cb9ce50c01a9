#include "symbolize/unwind/rules/go.h"

static bool is_named(const struct go_function *function, const char *name)
{
    return !strcmp(function->name, name);
}

/* A frame exists for a few instructions before rbp points at it, and for one after. */
static bool is_changing_frame_pointer(const struct site *site)
{
    static const char *const starts[] = {"\x48\x89\x6c", "\x48\x89\xac", "\x48\x8d\x6c",
                                         "\x48\x8d\xac", "\x48\x89\xe5", "\x48\x83\xc4",
                                         "\x48\x81\xc4"};
    size_t size = 0;
    const uint8_t *code = site->is_caller ? NULL : module_bytes(site->module, site->address, &size);

    for (size_t i = 0; code && size >= 3 && i < ARRAY_COUNT(starts); i++)
        if (!memcmp(code, starts[i], 3))
            return true;
    return false;
}

/* No register is callee-saved in Go, but 64-bit code keeps frame pointers. */
static void plain_rule(const struct site *site, const struct go_function *function, int32_t size,
                       struct rule *rule)
{
    const struct architecture *architecture = site->architecture;
    int32_t word = architecture->word_size;
    bool has_frame_pointer = size && word == 8;

    if (architecture->link_register == REGISTER_NONE) {
        has_frame_pointer = has_frame_pointer && !is_changing_frame_pointer(site);
        *rule = rule_step(architecture->sp, size + word, architecture->pc);
        rule_saved_at(rule, architecture->pc, -word);
        if (is_named(function, "runtime.asyncPreempt"))
            rule->flags |= RULE_SIGNAL_FRAME;
    } else {
        has_frame_pointer = has_frame_pointer && site->is_caller;
        *rule = rule_step(architecture->sp, size, architecture->link_register);
        if (size)
            rule_saved_at(rule, architecture->link_register, -size);
    }
    rule_forget(rule, architecture->callee_saved & ~REGISTER_BIT(architecture->fp));
    if (has_frame_pointer) {
        rule->flags |= RULE_KEEPS_FRAME_POINTER;
        rule_restore(rule, architecture->fp, LOCATION_MEMORY, architecture->fp, 0);
    }
}

/*
 * For functions that leave a goroutine's stack and call from the base of the thread's own. Their
 * frame pointer leads back to the goroutine. One that keeps none is the outermost frame.
 */
static void switching_rule(const struct site *site, const struct go_function *function,
                           int32_t size, struct rule *rule)
{
    if (site->architecture->id != ARCH_X86_64 || !size || is_named(function, "runtime.mcall") ||
        is_named(function, "runtime.morestack")) {
        rule->kind = site->is_caller ? RULE_THREAD_START : RULE_STACK_SWITCH;
        return;
    }
    *rule = rule_step(site->architecture->fp, 16, site->architecture->pc);
    rule->flags = RULE_MAY_SWITCH_STACK;
    rule_saved_at(rule, site->architecture->pc, -8);
    rule_saved_at(rule, site->architecture->fp, -16);
}

bool go_find_rule(const struct go_table *table, const struct site *site, struct rule *rule)
{
    struct go_function function;
    uint32_t size;

    if (!go_table_find(table, site->address, &function) ||
        !go_table_frame_size(table, &function, site->address, &size))
        return false;

    bool writes_sp = function.flags & GO_WRITES_SP;
    if (is_named(&function, "runtime.sigtramp")) {
        rule->kind = RULE_STACK_SWITCH;
    } else if ((function.flags & GO_TOP_FRAME) || !strncmp(function.name, "_rt0_", 5) ||
               (site->is_caller && is_named(&function, "runtime.clone"))) {
        rule->kind = RULE_THREAD_START;
    } else if (writes_sp && (site->is_caller || site->attempt)) {
        switching_rule(site, &function, (int32_t)size, rule);
    } else {
        plain_rule(site, &function, (int32_t)size, rule);
        /* It may or may not have switched yet. */
        if (writes_sp)
            rule->flags |=
                RULE_DOUBTFUL | (is_named(&function, "runtime.clone") ? RULE_AFTER_CLONE : 0);
    }
    return true;
}
