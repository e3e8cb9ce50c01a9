#include "symbolize/unwind/rule_cache.h"

#include "symbolize/module_query.h"
#include "symbolize/unwind/cfi.h"
#include "symbolize/unwind/go.h"
#include "symbolize/unwind/thread_start.h"

/* At most 4 MB of entries, 1.3 MB of rules and 1 MB of expressions. */
#define FIRST_CAPACITY 1024
#define MAX_CAPACITY (1 << 18)
#define MAX_RULES 8192
#define MAX_OPERATIONS 16384

struct rule_cache_entry {
    uint64_t address;
    uint32_t tag; /* the rest of the site; 0 in an empty entry */
    uint16_t rule;
    uint8_t asked, answers; /* a bit for each enum site_question */
};

struct module_unwind_state {
    struct cfi_tables cfi;
    struct go_table go;
    bool looked_for_go;
    struct thread_start thread_start;
    void *of_architecture[ARCH_COUNT]; /* a module without a file can serve several */
};

static const struct rule no_rule;

static uint32_t tag_of(const struct architecture *architecture, const struct site *site)
{
    return module_index(site->module) << 7 | (uint32_t)architecture->id << 4 |
           (uint32_t)site->attempt << 2 | (uint32_t)site->is_thumb << 1 | site->is_caller;
}

/* The entry with this key, or the empty one where it belongs. */
static struct rule_cache_entry *probe(const struct rule_cache *cache, uint64_t address,
                                      uint32_t tag)
{
    for (size_t position = (size_t)hash_mix(tag, address);; position++) {
        struct rule_cache_entry *entry = &cache->entries[position & (cache->capacity - 1)];

        if ((entry->address == address && entry->tag == tag) || !entry->tag)
            return entry;
    }
}

static void forget_rules(struct rule_cache *cache)
{
    free(cache->entries);
    cache->entries = NULL;
    cache->capacity = cache->count = 0;
    vec_free(&cache->rules);
    hash_index_free(&cache->rule_index);
    vec_free(&cache->expressions.operations);
}

static int make_room(struct rule_cache *cache)
{
    if (cache->count >= MAX_CAPACITY / 2 || cache->rules.count >= MAX_RULES ||
        cache->expressions.operations.count >= MAX_OPERATIONS)
        forget_rules(cache);
    if (cache->count < cache->capacity / 2)
        return 0;

    struct rule_cache grown = {.capacity = cache->capacity ? cache->capacity * 2 : FIRST_CAPACITY};
    grown.entries = calloc(grown.capacity, sizeof(*grown.entries));
    if (!grown.entries)
        return -ENOMEM;
    for (size_t i = 0; i < cache->capacity; i++)
        if (cache->entries[i].tag)
            *probe(&grown, cache->entries[i].address, cache->entries[i].tag) = cache->entries[i];
    free(cache->entries);
    cache->entries = grown.entries;
    cache->capacity = grown.capacity;
    return 0;
}

/* Returns the rule's position in cache->rules, or -ENOMEM. */
static int intern(struct rule_cache *cache, const struct rule *rule)
{
    size_t size = offsetof(struct rule, restored) + rule->restored_count * sizeof(struct saved_at);
    uint64_t hash = hash_bytes(rule, size);
    struct hash_probe search = hash_probe(hash);
    uint32_t id;

    while ((id = hash_index_next(&cache->rule_index, &search)) < cache->rules.count)
        if (!memcmp(&cache->rules.items[id], rule, size))
            return (int)id;
    id = (uint32_t)cache->rules.count;
    if (vec_push(&cache->rules, *rule) || hash_index_add(&cache->rule_index, hash, id))
        return -ENOMEM;
    return (int)id;
}

static struct module_unwind_state *state_of(struct rule_cache *cache, const struct module *module)
{
    while (cache->modules.count <= module_index(module))
        if (vec_push(&cache->modules, (struct module_unwind_state){0}))
            return NULL;
    return &cache->modules.items[module_index(module)];
}

static bool try_finder(rule_finder *finder, const struct site *site, void **state,
                       struct rule *rule)
{
    *rule = no_rule;
    if (finder && finder(site, state, rule))
        return true;
    *rule = no_rule;
    return false;
}

/* Returns 0 or -ENOMEM. */
static int derive(struct rule_cache *cache, const struct architecture *architecture,
                  const struct site *site, struct rule *rule)
{
    struct module_unwind_state *state = state_of(cache, site->module);

    if (!state)
        return -ENOMEM;

    void **own = &state->of_architecture[architecture->id];
    *rule = no_rule;
    if (!state->looked_for_go)
        state->go = module_go_table(site->module);
    state->looked_for_go = true;
    if (go_find_rule(&state->go, architecture, site, rule))
        return 0;
    if (!site->attempt) {
        if (try_finder(architecture->rule_before_cfi, site, own, rule))
            return 0;

        int found = cfi_find_rule(&state->cfi, architecture, site, &cache->expressions, rule);
        if (found > 0 && architecture->correct_cfi)
            architecture->correct_cfi(site, rule);
        if (found)
            return found < 0 ? found : 0;
        if (thread_start_is_entry(&state->thread_start, architecture, site)) {
            *rule = (struct rule){.kind = RULE_THREAD_START};
            return 0;
        }
    }
    try_finder(architecture->rule_without_cfi, site, own, rule);
    return 0;
}

/* Nearly every rule of a caller is plain, and the walk has a short way with those. */
static uint16_t plain_span(const struct architecture *architecture, const struct rule *rule)
{
    int32_t span = 0;

    if (rule->kind != RULE_STEP || rule->flags || rule->cfa.kind != LOCATION_VALUE ||
        !rule_location(rule, rule->return_register) || rule_location(rule, architecture->sp))
        return 0;
    for (size_t i = 0; i < rule->restored_count; i++) {
        const struct saved_at *saved = &rule->restored[i];

        if (saved->kind != LOCATION_MEMORY || saved->base != REGISTER_CFA ||
            saved->offset > -architecture->word_size || saved->offset < -UINT16_MAX)
            return 0;
        span = -saved->offset > span ? -saved->offset : span;
    }
    return (uint16_t)span;
}

static struct rule_cache_entry *add(struct rule_cache *cache,
                                    const struct architecture *architecture,
                                    const struct site *site, uint32_t tag)
{
    struct rule rule;
    int id = -ENOMEM;

    cache->misses++;
    if (!make_room(cache) && !derive(cache, architecture, site, &rule)) {
        if (rule.methods)
            rule.flags |= RULE_DOUBTFUL;
        rule.plain_span = plain_span(architecture, &rule);
        id = intern(cache, &rule);
    }
    if (id < 0) {
        cache->out_of_memory = true;
        return NULL;
    }

    struct rule_cache_entry *entry = probe(cache, site->address, tag);
    *entry = (struct rule_cache_entry){.address = site->address, .tag = tag, .rule = (uint16_t)id};
    cache->count++;
    return entry;
}

static inline struct rule_cache_entry *entry_for(struct rule_cache *cache,
                                                 const struct architecture *architecture,
                                                 const struct site *site)
{
    uint32_t tag = tag_of(architecture, site);
    struct rule_cache_entry *entry = cache->capacity ? probe(cache, site->address, tag) : NULL;

    return entry && entry->tag ? entry : add(cache, architecture, site, tag);
}

const struct rule *rule_cache_find(struct rule_cache *cache,
                                   const struct architecture *architecture, const struct site *site)
{
    const struct rule_cache_entry *entry = entry_for(cache, architecture, site);

    return entry ? &cache->rules.items[entry->rule] : &no_rule;
}

static bool answer(struct module_unwind_state *state, const struct architecture *architecture,
                   const struct site *site, enum site_question question)
{
    if (question == SITE_CALLS_THREAD_FUNCTION)
        return thread_start_calls_user_code(&state->thread_start, architecture, site);
    if (question == SITE_IS_IN_MAIN)
        return thread_start_is_main(site);
    return !architecture->follows_call ||
           architecture->follows_call(site, &state->of_architecture[architecture->id]);
}

bool rule_cache_ask(struct rule_cache *cache, const struct architecture *architecture,
                    const struct site *site, enum site_question question)
{
    struct rule_cache_entry *entry = entry_for(cache, architecture, site);
    unsigned bit = 1U << question;

    if (entry && !(entry->asked & bit)) {
        entry->asked |= bit;
        if (answer(&cache->modules.items[module_index(site->module)], architecture, site, question))
            entry->answers |= bit;
    }
    return entry && (entry->answers & bit);
}

void rule_cache_free(struct rule_cache *cache)
{
    forget_rules(cache);
    vec_for_each(state, &cache->modules) {
        cfi_tables_close(&state->cfi);
        for (enum arch id = ARCH_UNKNOWN; id < ARCH_COUNT; id++)
            if (state->of_architecture[id])
                architecture_of(id)->free_state(state->of_architecture[id]);
    }
    vec_free(&cache->modules);
}
