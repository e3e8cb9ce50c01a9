/* How the unwinder learns about code. Reading files is the source's job, never the walk's. */
#ifndef PMC_UNWIND_RULE_SOURCE_H
#define PMC_UNWIND_RULE_SOURCE_H

#include "symbolize/unwind/architecture.h"
#include "symbolize/unwind/expression.h"

/* What can be asked of a caller's site, besides its rule. */
enum site_question {
    SITE_CALLS_THREAD_FUNCTION, /* the C library's call of main or of a thread's function */
    SITE_IS_IN_MAIN,
    SITE_HAS_SEVERAL_CALLERS,    /* its function is called from several places outside itself */
    SITE_MAY_CALL_COMPILED_JAVA, /* while keeping a frame pointer, as the JVM's interpreter does */
};

/* `state` is the source's own for the site's module: NULL until find_rule sets it. */
struct rule_source {
    const struct architecture *(*architecture_of)(enum arch id); /* NULL if it is not supported */

    /* Fills in a zeroed rule, or leaves it as RULE_NONE. Returns 0 or -ENOMEM. */
    int (*find_rule)(void **state, const struct site *site, struct expression_pool *pool,
                     struct rule *rule);
    bool (*answer)(void *state, const struct site *site, enum site_question question);
    bool (*closure_parent)(const struct site *closure, struct site *parent); /* in Go */
    void (*free_state)(void *state);

    /* For a site in generated code: a number that changes when other code may be there. */
    uint64_t (*code_version)(const struct site *site);

    /* A rule with RULE_MAY_SKIP_FRAMES has led from this compiled Java method to its caller. */
    void (*note_sound_link)(const struct site *site);
};

#endif
