/*
 * Finds the rule for a site, once. The key is the module and its own address, so entries outlive
 * exec and serve every process. Memory is bounded: a full cache starts again.
 */
#ifndef PMC_UNWIND_RULE_CACHE_H
#define PMC_UNWIND_RULE_CACHE_H

#include "internal/hash.h"
#include "symbolize/unwind/architecture.h"
#include "symbolize/unwind/expression.h"

/* What can be asked of a caller's site, besides its rule. */
enum site_question {
    SITE_FOLLOWS_CALL,
    SITE_CALLS_THREAD_FUNCTION, /* the C library's call of main or of a thread's function */
    SITE_IS_IN_MAIN,
};

struct rule_cache_entry;
struct module_unwind_state;

/* A zeroed one is empty. */
struct rule_cache {
    struct rule_cache_entry *entries; /* open addressing */
    size_t capacity, count;

    VEC(struct rule) rules; /* the distinct ones: many addresses share each */
    struct hash_index rule_index;
    struct expression_pool expressions;

    VEC(struct module_unwind_state) modules; /* by module_index */
    uint64_t misses;
    bool out_of_memory; /* since the caller last cleared it; answers were "none" and "no" */
};

/* Never NULL. Valid until the cache is next asked anything. */
const struct rule *rule_cache_find(struct rule_cache *cache,
                                   const struct architecture *architecture,
                                   const struct site *site);

bool rule_cache_ask(struct rule_cache *cache, const struct architecture *architecture,
                    const struct site *site, enum site_question question);

void rule_cache_free(struct rule_cache *cache);

#endif
