#include "symbolize/unwind/stack_base.h"

#define SEARCHED_BYTES 512

/* Had the rule been wrong, the true return address would lie a little further up. */
static bool has_return_address_above(struct walk *walk)
{
    const struct machine *machine = &walk->machine;
    struct site site;
    uint64_t word;

    for (uint64_t offset = 0; offset < SEARCHED_BYTES; offset += machine->word_size) {
        if (machine_load(machine, walk->dead_end.sp + offset, machine->word_size, &word))
            break;
        if (walk_locate(walk, word, true, &site) && walk_follows_call(walk, &site))
            return true;
    }
    return false;
}

/* A filler such as 0xdeaddeaddeaddead or 0xcdcdcdcd. */
static bool is_poison(uint64_t word, size_t word_size)
{
    return word_size == 8 ? (uint32_t)word == word >> 32
                          : (uint16_t)word == word >> 16 || word == 0xdeadbeef;
}

bool walk_is_at_stack_base(struct walk *walk)
{
    uint64_t address = walk->dead_end.return_address;
    struct site code;

    if (!walk->count || walk->dead_end.frame_count != walk->count)
        return false;
    /* An interrupted function may be assembly whose table is wrong, and 0 is common garbage. */
    if (walk_locate(walk, address, true, &code)
            ? walk_follows_call(walk, &code)
            : walk->count == 1 || !is_poison(address, walk->machine.word_size))
        return false;
    if (walk->count > 1) {
        struct site outermost = walk_site_of(walk, walk->count - 1);
        struct site callee = walk_site_of(walk, walk->count - 2);

        if (rule_cache_check_call(walk->rules, &outermost, &callee) == CALL_IMPOSSIBLE)
            return false;
    }
    return !has_return_address_above(walk);
}
