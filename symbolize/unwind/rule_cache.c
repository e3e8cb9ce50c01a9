#include "symbolize/unwind/rule_cache.h"

/* At most 4 MB of entries, 1.3 MB of rules and 1 MB of expressions. */
#define FIRST_CAPACITY 1024
#define MAX_CAPACITY (1 << 18)
#define MAX_RULES 8192
#define MAX_OPERATIONS 16384
#define CACHED_PAIRS 32768

struct rule_cache_entry {
    uint64_t address;
    uint32_t tag; /* the rest of the site; 0 in an empty entry */
    uint16_t rule;
    uint8_t asked, answers; /* a bit for each enum site_question */
};

/* In `asked`: the site is in generated code, and its rule is under a key with the code's version.
 */
#define HAS_VERSIONS 0x80

struct pair_entry {
    uint64_t key, answer;
};

static const struct rule no_rule;

static uint32_t key_of(const struct site *site)
{
    return module_index(site->module);
}

static uint32_t tag_of(const struct site *site)
{
    return key_of(site) << 8 | (uint32_t)site->seeks_base << 7 |
           (uint32_t)site->architecture->id << 4 | (uint32_t)site->attempt << 2 |
           (uint32_t)site->is_thumb << 1 | site->is_caller;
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
    free(cache->pairs);
    cache->entries = NULL;
    cache->pairs = NULL;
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

/* Where the source keeps its state for the site's module. NULL when memory runs out. */
static void **state_of(struct rule_cache *cache, const struct site *site)
{
    while (cache->states.count <= key_of(site))
        if (vec_push(&cache->states, NULL))
            return NULL;
    return &cache->states.items[key_of(site)];
}

/* A plain rule only loads registers from just below the CFA. Most are, and take a fast path. */
static uint16_t plain_span(const struct architecture *architecture, const struct rule *rule)
{
    /* Without check_call, a rule from instructions needs no more vetting than the fast path does.
     */
    unsigned allowed =
        rule->methods == STACK_BY_INSTRUCTIONS && !architecture->check_call ? RULE_DOUBTFUL : 0;
    int32_t span = 0;

    if (rule->kind != RULE_STEP || (rule->flags & ~allowed) || rule->cfa.kind != LOCATION_VALUE ||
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

static struct rule_cache_entry *add(struct rule_cache *cache, const struct site *site, uint64_t key,
                                    uint32_t tag)
{
    bool has_versions = key == site->address && cache->source->code_version &&
                        module_kind(site->module) == MODULE_JIT;
    void **state = state_of(cache, site);
    struct rule rule = no_rule;
    int id = -ENOMEM;

    cache->misses++;
    if (state && !make_room(cache) &&
        (has_versions || !cache->source->find_rule(state, site, &cache->expressions, &rule))) {
        if (rule.methods)
            rule.flags |= RULE_DOUBTFUL;
        rule.plain_span = plain_span(site->architecture, &rule);
        if (rule.plain_span)
            rule.return_offset = rule_location(&rule, rule.return_register)->offset;
        id = intern(cache, &rule);
    }
    if (id < 0) {
        cache->out_of_memory = true;
        return NULL;
    }

    struct rule_cache_entry *entry = probe(cache, key, tag);
    *entry =
        (struct rule_cache_entry){key, tag, (uint16_t)id, .asked = has_versions ? HAS_VERSIONS : 0};
    cache->count++;
    return entry;
}

static inline struct rule_cache_entry *entry_at(struct rule_cache *cache, const struct site *site,
                                                uint64_t key)
{
    uint32_t tag = tag_of(site);
    struct rule_cache_entry *entry = cache->capacity ? probe(cache, key, tag) : NULL;

    return entry && entry->tag ? entry : add(cache, site, key, tag);
}

static inline struct rule_cache_entry *entry_for(struct rule_cache *cache, const struct site *site)
{
    struct rule_cache_entry *entry = entry_at(cache, site, site->address);

    if (!entry || !(entry->asked & HAS_VERSIONS))
        return entry;
    return entry_at(cache, site,
                    site->address ^
                        (hash_mix(0, cache->source->code_version(site)) | UINT64_C(1) << 63));
}

const struct rule *rule_cache_find(struct rule_cache *cache, const struct site *site)
{
    const struct rule_cache_entry *entry = entry_for(cache, site);

    return entry ? &cache->rules.items[entry->rule] : &no_rule;
}

bool rule_cache_ask(struct rule_cache *cache, const struct site *site, enum site_question question)
{
    struct rule_cache_entry *entry = entry_for(cache, site);
    unsigned bit = 1U << question;

    if (entry && !(entry->asked & bit)) {
        entry->asked |= bit;
        if (cache->source->answer(*state_of(cache, site), site, question))
            entry->answers |= bit;
    }
    return entry && (entry->answers & bit);
}

void rule_cache_forget(struct rule_cache *cache, const struct module *module)
{
    uint32_t key = module_index(module);

    /* Rules are shared between modules, and quick to find again. */
    forget_rules(cache);
    if (key >= cache->states.count || !cache->states.items[key])
        return;
    cache->source->free_state(cache->states.items[key]);
    cache->states.items[key] = NULL;
}

/* A direct-mapped entry for a pair of addresses. Its key differs unless it has the answer. */
static struct pair_entry *pair_entry(struct rule_cache *cache, uint64_t key)
{
    if (!cache->pairs)
        cache->pairs = calloc(CACHED_PAIRS, sizeof(*cache->pairs));
    cache->out_of_memory |= !cache->pairs;
    return cache->pairs ? &cache->pairs[(key >> 32) % CACHED_PAIRS] : NULL;
}

static uint64_t pair_key(const struct site *a, uint64_t in_a, const struct site *b, uint64_t in_b)
{
    return hash_mix(hash_mix(hash_mix(key_of(a), in_a), key_of(b)), in_b);
}

enum call_verdict rule_cache_check_call(struct rule_cache *cache, const struct site *caller,
                                        const struct site *callee)
{
    if (!caller->architecture->check_call || !caller->module || !callee->module)
        return CALL_POSSIBLE;

    uint64_t key = pair_key(caller, caller->address, callee, callee->address) | 1;
    struct pair_entry *entry = pair_entry(cache, key);
    if (entry && entry->key != key)
        *entry = (struct pair_entry){key, caller->architecture->check_call(caller, callee)};
    return entry ? (enum call_verdict)entry->answer : CALL_IMPOSSIBLE;
}

bool rule_cache_find_call(struct rule_cache *cache, const struct site *within, uint32_t reach,
                          const struct site *callee, struct site *call)
{
    const struct architecture *architecture = within->architecture;
    uint64_t key = pair_key(within, within->address ^ (uint64_t)reach << 32, callee,
                            architecture->function_start(callee))
                   << 1;
    struct pair_entry *entry = pair_entry(cache, key);

    if (entry && entry->key != key)
        *entry = (struct pair_entry){key, architecture->find_call(within, reach, callee)};
    if (!entry || !entry->answer)
        return false;
    *call = (struct site){architecture, within->module, entry->answer - 1, .is_caller = true};
    return true;
}

void rule_cache_free(struct rule_cache *cache)
{
    forget_rules(cache);
    vec_for_each(state, &cache->states)
        if (*state)
            cache->source->free_state(*state);
    vec_free(&cache->states);
}
