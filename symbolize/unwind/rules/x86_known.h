/* x86 code whose rule is known from its bytes: what linkers and C libraries write by hand. */
#ifndef PMC_UNWIND_RULES_X86_KNOWN_H
#define PMC_UNWIND_RULES_X86_KNOWN_H

#include "symbolize/unwind/architecture.h"

/* The return address lies just above `pushed` words. */
struct rule x86_frameless_rule(const struct architecture *architecture, int pushed);

bool x86_is_in_plt(const struct site *site);

/* Whether it is known code. If so, fills in a zeroed rule, or leaves it after the last attempt. */
bool x86_known_rule(const struct site *site, struct rule *rule);

/* Whether the site lies between clone's system call and the branch that parts the two threads. */
bool x86_is_after_clone(const struct site *site);

/* Mends CFI that is wrong: where a throw or swapcontext changes stacks, or GCC realigns one. */
void x86_correct_cfi(const struct site *site, struct rule *rule);

#endif
