/*
 * Asks the source once about each site. The key is the module and its own address, so entries
 * outlive exec and serve every process. Memory is bounded: a full cache is emptied.
 */
#ifndef PMC_UNWIND_RULE_CACHE_H
#define PMC_UNWIND_RULE_CACHE_H

#include "internal/hash.h"
#include "symbolize/unwind/rule_source.h"

struct rule_cache {
    const struct rule_source *source;
    struct rule_cache_entry *entries; /* open addressing */
    size_t capacity, count;

    VEC(struct rule) rules; /* the distinct ones: many addresses share each */
    struct hash_index rule_index;
    struct expression_pool expressions;

    VEC(void *) states;       /* the source's, for each module */
    struct pair_entry *pairs; /* answers about two sites; a new one replaces an old */
    uint64_t misses;
    bool out_of_memory; /* since the caller last cleared it; answers were "none" and "no" */
};

static inline struct rule_cache rule_cache_of(const struct rule_source *source)
{
    return (struct rule_cache){.source = source};
}

/* Never NULL. Valid until the cache is next asked anything. */
const struct rule *rule_cache_find(struct rule_cache *cache, const struct site *site);

bool rule_cache_ask(struct rule_cache *cache, const struct site *site, enum site_question question);

void rule_cache_forget(struct rule_cache *cache, const struct module *module);
enum call_verdict rule_cache_check_call(struct rule_cache *cache, const struct site *caller,
                                        const struct site *callee);

/* The architecture's find_call, as a site. */
bool rule_cache_find_call(struct rule_cache *cache, const struct site *within, uint32_t reach,
                          const struct site *callee, struct site *call);

void rule_cache_free(struct rule_cache *cache);

#endif
