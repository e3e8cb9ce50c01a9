#include "symbolize/unwind/rule_cache.h"

#include "symbolize/unwind/activation.h"

/* At most 6 MB of entries, 1.3 MB of rules and 1 MB of expressions. */
#define FIRST_CAPACITY 1024
#define MAX_SITES (1 << 17)
#define MAX_RULES 8192
#define MAX_OPERATIONS 16384
#define CACHED_PAIRS 32768

struct pair_entry {
    uint64_t key, answer;
};

static const struct rule no_rule;

static uint32_t key_of(const struct site *site)
{
    return module_index(site->module);
}

static struct site_table *table_of(struct rule_cache *cache, const struct site *site)
{
    return site->is_caller ? &cache->callers : &cache->interrupted;
}

static void forget_rules(struct rule_cache *cache)
{
    free(cache->callers.entries);
    free(cache->interrupted.entries);
    free(cache->pairs);
    cache->callers = cache->interrupted = (struct site_table){0};
    cache->pairs = NULL;
    vec_free(&cache->rules);
    hash_index_free(&cache->rule_index);
    vec_free(&cache->expressions.operations);
}

static int make_room(struct rule_cache *cache, struct site_table *table)
{
    if (cache->callers.count + cache->interrupted.count >= MAX_SITES ||
        cache->rules.count >= MAX_RULES || cache->expressions.operations.count >= MAX_OPERATIONS)
        forget_rules(cache);
    if (table->count < table->capacity / 2)
        return 0;

    struct site_table grown = {.capacity = table->capacity ? table->capacity * 2 : FIRST_CAPACITY,
                               .count = table->count};
    grown.entries = calloc(grown.capacity, sizeof(*grown.entries));
    if (!grown.entries)
        return -ENOMEM;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->entries[i].tag)
            *site_table_probe(&grown, table->entries[i].address, table->entries[i].tag) =
                table->entries[i];
    free(table->entries);
    *table = grown;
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

static void prepare_if_plain(const struct architecture *architecture, struct rule *rule)
{
    rule->plain_span = plain_span(architecture, rule);
    if (!rule->plain_span)
        return;
    rule->return_offset = rule_location(rule, rule->return_register)->offset;
    for (struct saved_at *saved = rule->restored; saved < rule->restored + rule->restored_count;
         saved++) {
        saved->rank = activation_rank(architecture, saved->target);
        rule->regained |= (uint32_t)(REGISTER_BIT(saved->target) & architecture->callee_saved);
    }
}

static struct rule_cache_entry *add(struct rule_cache *cache, const struct site *site, uint64_t key,
                                    uint32_t tag)
{
    bool has_versions = key == site->address && cache->source->code_version &&
                        module_kind(site->module) == MODULE_JIT;
    struct site_table *table = table_of(cache, site);
    void **state = state_of(cache, site);
    struct rule rule = no_rule;
    int id = -ENOMEM;

    cache->misses++;
    if (state && !make_room(cache, table) &&
        (has_versions || !cache->source->find_rule(state, site, &cache->expressions, &rule))) {
        if (rule.methods)
            rule.flags |= RULE_DOUBTFUL;
        prepare_if_plain(site->architecture, &rule);
        id = intern(cache, &rule);
    }
    if (id < 0) {
        cache->out_of_memory = true;
        return NULL;
    }

    struct rule_cache_entry *entry = site_table_probe(table, key, tag);
    *entry = (struct rule_cache_entry){key, tag, (uint16_t)id,
                                       .asked = has_versions ? ENTRY_HAS_VERSIONS : 0};
    table->count++;
    return entry;
}

static inline struct rule_cache_entry *entry_at(struct rule_cache *cache, const struct site *site,
                                                uint64_t key)
{
    uint32_t tag = rule_cache_tag(site, key_of(site));
    const struct site_table *table = table_of(cache, site);
    struct rule_cache_entry *entry = table->capacity ? site_table_probe(table, key, tag) : NULL;

    return entry && entry->tag ? entry : add(cache, site, key, tag);
}

static inline struct rule_cache_entry *entry_for(struct rule_cache *cache, const struct site *site)
{
    struct rule_cache_entry *entry = entry_at(cache, site, site->address);

    if (!entry || !(entry->asked & ENTRY_HAS_VERSIONS))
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
