/*
 * The kernel follows frame pointers blindly. A function that keeps none is missing from its chain
 * or fills it with junk, so each link is believed only if the code that made it keeps one.
 */
#include "symbolize/unwind/walk.h"

#define FUNCTION_REACH 65536

static struct cursor chain_of(const struct walk *walk)
{
    return cursor_over(walk->input->chain, walk->input->chain_length * sizeof(uint64_t));
}

static bool keeps_frame_pointer(const struct walk *walk, const struct rule *rule)
{
    return rule->kind == RULE_STEP &&
           ((rule->flags & RULE_KEEPS_FRAME_POINTER) ||
            walk->architecture->keeps_frame_pointer(walk->architecture, rule));
}

/* The C library keeps no frame pointers, so a chain can get no further than its call of main. */
static bool is_at_thread_start(struct walk *walk)
{
    if (walk_rule(walk)->kind == RULE_THREAD_START)
        return true;
    return walk->site.is_caller &&
           rule_cache_ask(walk->rules, &walk->site, SITE_CALLS_THREAD_FUNCTION);
}

static bool next_caller(struct walk *walk, struct cursor *chain, struct site *caller)
{
    return chain->left && walk_locate(walk, cursor_u64(chain), true, caller) &&
           walk_follows_call(walk, caller);
}

/*
 * The next link is the return address of the outermost frame's caller. The call that ends there
 * says which function that caller is. A goroutine's first function has no such call, but it is
 * known by the closure that it runs on the thread's stack.
 */
static bool add_skipped_caller(struct walk *walk, struct cursor chain)
{
    struct site next, skipped, call;

    if (!next_caller(walk, &chain, &next))
        return false;

    bool is_first = rule_cache_find(walk->rules, &next)->kind == RULE_THREAD_START;
    struct site callee = walk_site_of(walk, walk->count > 1 ? walk->count - 2 : 0);
    return (is_first ? callee.module && walk->rules->source->closure_parent(&callee, &skipped)
                     : walk->architecture->call_target(&next, &skipped)) &&
           rule_cache_find_call(walk->rules, &skipped, FUNCTION_REACH, &walk->site, &call) &&
           walk_push(walk, &call, (struct activation){0});
}

/* Adds callers while each link is sound. True when that reaches the thread's start. */
static bool follow_sound_links(struct walk *walk, struct cursor *chain)
{
    struct site caller;

    while (!is_at_thread_start(walk)) {
        bool is_gap = (walk_rule(walk)->flags & RULE_HAS_CALLERS_FRAME_POINTER) &&
                      !add_skipped_caller(walk, *chain);

        if ((!is_gap && !keeps_frame_pointer(walk, walk_rule(walk))) ||
            !next_caller(walk, chain, &caller) ||
            (is_gap && !walk_push(walk, &(struct site){0}, (struct activation){0})) ||
            !walk_push(walk, &caller, (struct activation){0}))
            return false;
        walk->has_gap |= is_gap;
        walk->methods |= STACK_BY_FRAME_POINTER;
    }
    return true;
}

/*
 * Goes on from a function that is not known to keep a frame pointer. If it left the register
 * alone, the next link is a true ancestor, but not its caller. On 32-bit ARM, where most code
 * that does keep one has a layout that the kernel misreads, the link means nothing.
 */
static bool bridge_gap(struct walk *walk, struct cursor *chain)
{
    const struct rule *rule = walk_rule(walk);
    /* Code without a rule may keep a frame pointer after all, so no missing level is shown. */
    bool skips_a_level = rule->kind != RULE_NONE;
    struct site caller;

    if (walk->architecture->id == ARCH_ARM || keeps_frame_pointer(walk, rule) ||
        !next_caller(walk, chain, &caller))
        return false;
    return (!skips_a_level || walk_push(walk, &(struct site){0}, (struct activation){0})) &&
           walk_push(walk, &caller, (struct activation){0});
}

static enum stack_end follow_all_links(struct walk *walk, struct cursor *chain)
{
    if (follow_sound_links(walk, chain))
        return walk->has_gap ? STACK_CHAIN_BROKEN : STACK_WHOLE;
    while (bridge_gap(walk, chain) && !follow_sound_links(walk, chain))
        walk->methods |= STACK_BY_FRAME_POINTER;
    return STACK_CHAIN_BROKEN;
}

/* Last branch records owe nothing to frame pointers, but hold only the latest calls. */
static enum stack_end follow_recorded_calls(struct walk *walk, struct cursor *chain)
{
    struct site call;

    while (chain->left && walk_locate(walk, cursor_u64(chain) ^ CHAIN_RECORDED_CALL, false, &call))
        if (!walk_push(walk, &call, (struct activation){0}))
            return STACK_TOO_DEEP;
    return walk_rule(walk)->kind == RULE_THREAD_START ? STACK_WHOLE : STACK_CHAIN_BROKEN;
}

/* Of an architecture that we do not know, nothing can be checked. */
static enum stack_end take_on_trust(struct walk *walk, struct cursor *chain)
{
    while (chain->left) {
        uint64_t address = cursor_u64(chain) - (walk->count != 0);
        const struct mapping *mapping = address_space_find(walk->input->space, address);
        struct site site = {.address = address};

        if (mapping)
            site = (struct site){.module = mapping->module,
                                 .address = mapping_module_address(mapping, address)};
        if (!walk_push(walk, &site, (struct activation){0}))
            return STACK_TOO_DEEP;
    }
    return STACK_CHAIN_BROKEN;
}

enum stack_end walk_chain(struct walk *walk)
{
    struct cursor chain = chain_of(walk);
    struct site first;

    if (!chain.left)
        return STACK_NO_USER_STATE;
    if (!walk->architecture)
        return take_on_trust(walk, &chain);

    uint64_t pc = cursor_u64(&chain);
    if (!walk_locate(walk, pc, false, &first)) {
        walk_push(walk, &(struct site){.address = pc}, (struct activation){0});
        return STACK_NO_FILE;
    }
    walk_push(walk, &first, (struct activation){0});

    struct cursor ahead = chain;
    if (address_space_find(walk->input->space, cursor_u64(&ahead) ^ CHAIN_RECORDED_CALL))
        return follow_recorded_calls(walk, &chain);
    return follow_all_links(walk, &chain);
}

/*
 * Repeats the kernel's walk inside the copy, up to the frame pointer of the outermost frame, and
 * leaves `chain` at that frame's return address. False if the two disagree or never meet.
 */
static bool seek_outermost_frame(const struct walk *walk, struct cursor *chain)
{
    const struct architecture *architecture = walk->architecture;
    const struct machine *machine = &walk->machine;
    uint64_t fp = walk->first_fp;

    if (!machine_knows(machine, architecture->fp))
        return false;
    cursor_u64(chain);
    while (chain->left && fp != machine->registers[architecture->fp]) {
        uint64_t address;
        uint64_t listed = cursor_u64(chain);

        if (machine_load(machine, fp + (uint64_t)architecture->chain_return_offset,
                         machine->word_size, &address) != FETCH_DONE ||
            machine_load(machine, fp + (uint64_t)architecture->chain_link_offset,
                         machine->word_size, &fp) != FETCH_DONE)
            return false;
        if (architecture->strip_signature)
            address = architecture->strip_signature(walk->input->space, address);
        if (address != listed)
            return false;
    }
    return chain->left;
}

static struct cursor rest_of_chain(const struct walk *walk)
{
    struct cursor chain = chain_of(walk);

    if (!seek_outermost_frame(walk, &chain))
        cursor_fail(&chain);
    return chain;
}

bool walk_can_continue_by_chain(struct walk *walk)
{
    const struct rule *rule = walk_rule(walk);

    return (rule->flags & RULE_HAS_CALLERS_FRAME_POINTER) || keeps_frame_pointer(walk, rule);
}

bool walk_continue_by_chain(struct walk *walk)
{
    struct cursor chain = rest_of_chain(walk);

    return follow_sound_links(walk, &chain);
}

enum stack_end walk_finish_by_chain(struct walk *walk)
{
    struct cursor chain = rest_of_chain(walk);

    return follow_all_links(walk, &chain);
}
