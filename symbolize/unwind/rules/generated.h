/*
 * Rules for code that was generated at run time. It has no file, but its bytes may be read from a
 * jitdump or from the live process. The architecture's rule for frame pointers is the last resort.
 */
#ifndef PMC_UNWIND_RULES_GENERATED_H
#define PMC_UNWIND_RULES_GENERATED_H

#include "symbolize/unwind/architecture.h"
#include "symbolize/unwind/expression.h"

/* Fills in a zeroed rule, or leaves it as RULE_NONE. Returns 0 or -ENOMEM. */
int generated_find_rule(const struct site *site, struct expression_pool *pool, struct rule *rule);

/* True also where the code cannot be read. */
bool generated_follows_call(const struct site *site);

/* Whether it is known to be a compiled method of a JVM. */
bool generated_is_java_method(const struct site *site);

#endif
