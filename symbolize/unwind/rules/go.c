#include "symbolize/unwind/rules/go.h"

#define MAX_CLOSURES 8
#define FUNCTION_ALIGNMENT 32 /* on x86-64 */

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
    /* What mcall pushes once it has switched stacks is no frame. */
    bool has_frame_pointer = size && word == 8 && !is_named(function, "runtime.mcall");

    if (architecture->link_register == REGISTER_NONE) {
        has_frame_pointer = has_frame_pointer && !is_changing_frame_pointer(site);
        *rule = rule_step(architecture->sp, size + word, architecture->pc);
        rule_saved_at(rule, architecture->pc, -word);
        if (!size && word == 8 && site->is_caller)
            rule->flags |= RULE_HAS_CALLERS_FRAME_POINTER;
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
 * For functions that leave a goroutine's stack and call from the base of the thread's own. Only the
 * frame pointer leads back to the goroutine, so only the kernel's chain can follow.
 */
static void switching_rule(const struct site *site, const struct go_function *function,
                           int32_t size, struct rule *rule)
{
    /* These put the goroutine aside for good: the scheduler resumes it, or another. */
    if (site->is_caller &&
        (is_named(function, "runtime.mcall") || is_named(function, "runtime.morestack"))) {
        rule->kind = RULE_THREAD_START;
        return;
    }
    if (site->architecture->id != ARCH_X86_64 || !size || is_named(function, "runtime.mcall") ||
        is_named(function, "runtime.morestack")) {
        rule->kind = RULE_STACK_SWITCH;
        /* Before Go 1.21, these two have no frame. */
        if (site->architecture->id == ARCH_X86_64 &&
            (is_named(function, "runtime.systemstack") || is_named(function, "runtime.asmcgocall")))
            rule->flags = RULE_HAS_CALLERS_FRAME_POINTER;
        return;
    }
    *rule = rule_step(site->architecture->fp, 16, site->architecture->pc);
    rule->flags = RULE_MAY_SWITCH_STACK;
    rule_saved_at(rule, site->architecture->pc, -8);
    rule_saved_at(rule, site->architecture->fp, -16);
}

/* The linker puts a closure, such as main.f.func1, shortly after its function. */
bool go_closure_parent(const struct site *closure, struct site *parent)
{
    const char *name = module_function_name(closure->module, closure->address);
    const char *suffix = name ? strstr(name, ".func") : NULL;
    size_t length = suffix ? (size_t)(suffix - name) : 0;
    struct code_range range;

    *parent = *closure;
    for (int i = 0;
         suffix && i < MAX_CLOSURES && module_symbol_range(parent->module, parent->address, &range);
         i++) {
        parent->address = range.start - FUNCTION_ALIGNMENT;

        const char *earlier = module_function_name(parent->module, parent->address);
        if (earlier && !strncmp(earlier, name, length) && !earlier[length])
            return true;
    }
    return false;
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
    } else if (site->is_caller && site->architecture->id == ARCH_X86_64 &&
               is_named(&function, "runtime.cgocallback")) {
        plain_rule(site, &function, (int32_t)size, rule);
        rule->flags |= RULE_MAY_HIDE_C_FRAMES;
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
