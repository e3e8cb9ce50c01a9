#include "symbolize/unwind/plain_steps.h"

#include "symbolize/unwind/activation.h"

/* The CFA of a caller whose rule is plain and whose saved registers are in the copy, or 0. */
static inline uint64_t plain_cfa(const struct walk *walk, const struct rule *rule, uint64_t sp)
{
    const struct machine *machine = &walk->machine;
    uint64_t cfa = machine->registers[rule->cfa.base] + (uint64_t)(int64_t)rule->cfa.offset;
    uint64_t end = cfa - machine->stack_start;

    return rule->plain_span && (!walk->last_step_was_doubtful || rule->methods) &&
                   machine_knows(machine, rule->cfa.base) && cfa > sp && end >= rule->plain_span &&
                   end <= machine->stack_size
               ? cfa
               : 0;
}

/* `hashes` are the callee's, and become the caller's. */
static inline void restore_registers(struct machine *machine, const struct rule *rule, uint64_t cfa,
                                     size_t word_size, uint16_t *hashes)
{
    const uint8_t *end = machine->stack + (cfa - machine->stack_start);
    uint64_t region = activation_region(cfa);

    for (const struct saved_at *saved = rule->restored, *past = saved + rule->restored_count;
         saved < past; saved++) {
        struct cursor word = cursor_over(end + saved->offset, sizeof(uint64_t));
        uint64_t value = word_size == 8 ? cursor_u64(&word) : cursor_u32(&word);

        machine->registers[saved->target] = value;
        if (saved->rank < ACTIVATION_REGISTERS)
            hashes[saved->rank] = activation_hash(value, region);
    }
}

/* Inlined once for each word size. A failure ends the walk, so the machine changes in place. */
static inline __attribute__((always_inline)) enum stack_end
take_steps(struct walk *walk, size_t word_size, const struct rule **last_rule)
{
    const struct architecture *architecture = walk->architecture;
    const uint64_t always_known = REGISTER_BIT(architecture->sp) | REGISTER_BIT(architecture->pc);
    struct machine *machine = &walk->machine;
    struct activation *callee = &walk->activations[walk->count - 1];
    uint32_t tag = rule_cache_tag(&walk->site, module_index(walk->site.module));

    for (;; callee++) {
        const struct rule *rule = rule_cache_find_caller(walk->rules, &walk->site, tag);
        uint64_t cfa = plain_cfa(walk, rule, callee->sp);
        struct activation spare;
        struct site caller;

        if (!cfa) {
            *last_rule = rule;
            return STEPPED;
        }

        machine_prefetch_ahead(machine, callee->sp, cfa);

        struct activation *call = walk->count < STACK_MAX_FRAMES ? callee + 1 : &spare;
        memcpy(call->registers, callee->registers, sizeof(call->registers));
        restore_registers(machine, rule, cfa, word_size, call->registers);

        uint64_t return_address = machine->registers[rule->return_register];
        machine->known =
            (machine->known & architecture->callee_saved) | rule->regained | always_known;
        call->sp = machine->registers[architecture->sp] = cfa;
        call->return_address = machine->registers[architecture->pc] = return_address;
        call->return_slot = cfa + (uint64_t)(int64_t)rule->return_offset;
        if (activation_region(cfa) != activation_region(callee->sp))
            activation_hash_registers(call, machine, architecture);
        walk->methods |= rule->methods;
        walk->last_step_was_doubtful = rule->methods;

        if (!walk_locate(walk, return_address, true, &caller))
            return rule->methods ? STACK_NO_RULE : walk_note_dead_end(walk, return_address, cfa);
        if (call == &spare)
            return STACK_TOO_DEEP;
        if (caller.module != walk->site.module || caller.is_thumb != walk->site.is_thumb)
            tag = rule_cache_tag(&caller, module_index(caller.module));
        walk_push_site(walk, &caller);
    }
}

enum stack_end walk_plain_steps(struct walk *walk, const struct rule **rule)
{
    if (!walk->site.is_caller || walk->count < walk->vetted_frames || walk->sp_is_inexact) {
        *rule = walk_rule(walk);
        return STEPPED;
    }
    return walk->machine.word_size == 8 ? take_steps(walk, 8, rule) : take_steps(walk, 4, rule);
}
