/*
 * Walks one user stack. The architecture is data, so any host unwinds any target. The walk reads
 * only its input, and asks a rule source about code.
 */
#ifndef PMC_UNWIND_UNWINDER_H
#define PMC_UNWIND_UNWINDER_H

#include "symbolize/unwind/rule_source.h"
#include "symbolize/unwind/stack.h"

struct unwinder_statistics {
    uint64_t frames;
    uint64_t rule_cache_misses;
};

struct unwinder;

/* One unwinder serves the modules of one set. NULL when memory runs out. */
struct unwinder *unwinder_new(const struct rule_source *source);
void unwinder_free(struct unwinder *unwinder);

/* A stack that cannot be followed is a result, not an error. Returns 0 or -ENOMEM. */
int unwind(struct unwinder *unwinder, const struct unwind_input *input,
           struct unwind_result *result);

/* Before a module is freed. No history may hold one of its frames. */
void unwinder_forget(struct unwinder *unwinder, const struct module *module);

/* When its thread exits or execs. */
void stack_history_free(struct unwinder *unwinder, struct stack_history *history);

struct unwinder_statistics unwinder_statistics(const struct unwinder *unwinder);

#endif
