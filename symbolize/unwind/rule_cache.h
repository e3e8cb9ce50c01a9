/*
 * Asks the source once about each site. The key is the module and its own address, so entries
 * outlive exec and serve every process. Memory is bounded: a full cache is emptied.
 */
#ifndef PMC_UNWIND_RULE_CACHE_H
#define PMC_UNWIND_RULE_CACHE_H

#include "internal/hash.h"
#include "symbolize/unwind/rule_source.h"

struct rule_cache_entry {
    uint64_t address;
    uint32_t tag; /* the rest of the site; 0 in an empty entry */
    uint16_t rule;
    uint8_t asked, answers; /* a bit for each enum site_question */
};

/* In `asked`: the site is in generated code, and its rule's key includes the code's version. */
#define ENTRY_HAS_VERSIONS 0x80

struct site_table {
    struct rule_cache_entry *entries; /* open addressing */
    size_t capacity, count;
};

struct rule_cache {
    const struct rule_source *source;

    /* Callers are few and met again and again. Kept apart, they stay in the processor's cache. */
    struct site_table callers, interrupted;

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

static inline uint32_t rule_cache_tag(const struct site *site, uint32_t module_index)
{
    return module_index << 8 | (uint32_t)site->seeks_base << 7 |
           (uint32_t)site->architecture->id << 4 | (uint32_t)site->attempt << 2 |
           (uint32_t)site->is_thumb << 1 | site->is_caller;
}

/* The entry with this key, or the empty one where it belongs. The table must have some capacity. */
static inline struct rule_cache_entry *site_table_probe(const struct site_table *table,
                                                        uint64_t address, uint32_t tag)
{
    for (size_t position = (size_t)hash_mix(tag, address);; position++) {
        struct rule_cache_entry *entry = &table->entries[position & (table->capacity - 1)];

        if ((entry->address == address && entry->tag == tag) || !entry->tag)
            return entry;
    }
}

/* rule_cache_find for the inner loop, which keeps the caller's tag at hand. */
static inline const struct rule *rule_cache_find_caller(struct rule_cache *cache,
                                                        const struct site *site, uint32_t tag)
{
    const struct rule_cache_entry *entry =
        cache->callers.capacity ? site_table_probe(&cache->callers, site->address, tag) : NULL;

    return entry && entry->tag && !(entry->asked & ENTRY_HAS_VERSIONS)
               ? &cache->rules.items[entry->rule]
               : rule_cache_find(cache, site);
}

bool rule_cache_ask(struct rule_cache *cache, const struct site *site, enum site_question question);

void rule_cache_forget(struct rule_cache *cache, const struct module *module);
enum call_verdict rule_cache_check_call(struct rule_cache *cache, const struct site *caller,
                                        const struct site *callee);

/* The architecture's find_call, as a site. */
bool rule_cache_find_call(struct rule_cache *cache, const struct site *within, uint32_t reach,
                          const struct site *callee, struct site *call);

void rule_cache_free(struct rule_cache *cache);

#endif
