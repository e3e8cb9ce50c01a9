#include "symbolize/unwind/rules/file_rules.h"

#include "symbolize/module.h"
#include "symbolize/unwind/rules/cfi.h"
#include "symbolize/unwind/rules/generated.h"
#include "symbolize/unwind/rules/go.h"
#include "symbolize/unwind/rules/thread_start.h"

struct file_tables {
    struct cfi_tables cfi;
    struct go_table go;
    struct thread_start thread_start;
};

static const struct architecture *architecture_of(enum arch id)
{
    static const struct architecture *const all[ARCH_COUNT] = {
        [ARCH_X86_64] = &architecture_x86_64,
        [ARCH_X86_32] = &architecture_x86_32,
        [ARCH_ARM] = &architecture_arm,
        [ARCH_AARCH64] = &architecture_aarch64,
    };

    return id < ARCH_COUNT ? all[id] : NULL;
}

static bool try_finder(rule_finder *finder, const struct site *site, struct rule *rule)
{
    if (finder && finder(site, rule))
        return true;
    *rule = (struct rule){0};
    return false;
}

static int find_step(void **state, const struct site *site, struct expression_pool *pool,
                     struct rule *rule)
{
    const struct architecture *architecture = site->architecture;
    struct file_tables *tables = *state;

    if (!tables) {
        tables = *state = calloc(1, sizeof(*tables));
        if (!tables)
            return -ENOMEM;
        tables->go = module_go_table(site->module);
    }
    if (module_jit(site->module))
        return generated_find_rule(site, pool, rule);
    if (go_find_rule(&tables->go, site, rule))
        return 0;
    if (!site->attempt) {
        if (try_finder(architecture->rule_before_cfi, site, rule))
            return 0;

        int found = cfi_find_rule(&tables->cfi, site, pool, rule);
        if (found > 0 && architecture->correct_cfi)
            architecture->correct_cfi(site, rule);
        if (found)
            return found < 0 ? found : 0;
        if (thread_start_is_entry(&tables->thread_start, site)) {
            rule->kind = RULE_THREAD_START;
            return 0;
        }
    }
    try_finder(architecture->rule_without_cfi, site, rule);
    return 0;
}

static int find_rule(void **state, const struct site *site, struct expression_pool *pool,
                     struct rule *rule)
{
    const struct architecture *architecture = site->architecture;
    int result = find_step(state, site, pool, rule);
    int32_t distance;

    /* The kernel or a library writes the return address of a signal handler or a thread. */
    if (site->is_caller && !site->attempt && rule->kind != RULE_THREAD_START &&
        !(rule->flags & RULE_SIGNAL_FRAME) &&
        !(module_jit(site->module) ? generated_follows_call(site)
                                   : architecture->follows_call(site)))
        rule->flags |= RULE_FOLLOWS_NO_CALL;
    if (result || !site->seeks_base)
        return result;
    if (rule->kind == RULE_STEP && rule->cfa.kind == LOCATION_VALUE &&
        architecture->register_above_sp &&
        architecture->register_above_sp(site, rule->cfa.base, &distance))
        *rule = rule_step(architecture->sp, distance, architecture->pc);
    else
        *rule = (struct rule){0};
    return 0;
}

static bool answer(void *state, const struct site *site, enum site_question question)
{
    if (question == SITE_CALLS_THREAD_FUNCTION)
        return thread_start_calls_user_code(&((struct file_tables *)state)->thread_start, site);
    if (question == SITE_MAY_CALL_COMPILED_JAVA)
        return module_jit(site->module) && !generated_is_java_method(site);
    if (question == SITE_HAS_SEVERAL_CALLERS)
        return site->architecture->has_several_callers &&
               site->architecture->has_several_callers(site);
    return thread_start_is_main(site);
}

static uint64_t code_version(const struct site *site)
{
    return jit_code_version(module_jit(site->module), site->address);
}

static void free_state(void *state)
{
    cfi_tables_close(&((struct file_tables *)state)->cfi);
    free(state);
}

static void note_sound_link(const struct site *site)
{
    jit_note_sound_link(module_jit(site->module));
}

const struct rule_source file_rules = {architecture_of,   find_rule,  answer,
                                       go_closure_parent, free_state, code_version,
                                       note_sound_link};
