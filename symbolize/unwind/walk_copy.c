#include "symbolize/unwind/walk.h"

#include "symbolize/unwind/activation.h"
#include "symbolize/unwind/plain_steps.h"

/* With AMX state a signal frame takes 11 KB. A longer step has left the handler's stack. */
#define MAX_SIGNAL_FRAME_BYTES 16384
#define MAX_GUESSED_FRAME_BYTES (1 << 20)
#define MAX_SEARCHED_FRAME_BYTES 4096

/* The registers that a rule gives. The machine takes them only once the caller is vetted. */
struct outcome {
    uint64_t values[RULE_MAX_RESTORED];
    uint8_t targets[RULE_MAX_RESTORED];
    size_t count;
    uint64_t lost;
    uint64_t sp, return_address, return_slot;
};

static inline enum fetch fetch(const struct walk *walk, struct saved_at location, uint64_t *value)
{
    const struct machine *machine = &walk->machine;

    if (location.kind == LOCATION_MEMORY || location.kind == LOCATION_VALUE) {
        if (!machine_knows(machine, location.base))
            return FETCH_UNKNOWN;
        *value = (machine->registers[location.base] + (uint64_t)(int64_t)location.offset) &
                 machine->word_mask;
        if (location.kind == LOCATION_VALUE)
            return FETCH_DONE;
    } else if (location.kind == LOCATION_UNKNOWN) {
        return FETCH_UNKNOWN;
    } else {
        enum fetch status =
            expression_evaluate(&walk->rules->expressions, location.offset, machine, value);

        if (status != FETCH_DONE || location.kind == LOCATION_EXPRESSION_VALUE)
            return status;
    }
    return machine_load(machine, *value, machine->word_size, value);
}

static uint64_t sp_of(const struct walk *walk)
{
    return walk->machine.registers[walk->architecture->sp];
}

static enum stack_end end_for(enum fetch status)
{
    return status == FETCH_ABOVE_COPY ? STACK_COPY_EXHAUSTED : STACK_BAD_FRAME;
}

static enum fetch find_cfa(const struct walk *walk, const struct rule *rule, uint64_t *cfa)
{
    const struct architecture *architecture = walk->architecture;

    if (!walk->sp_is_inexact || rule->cfa.base != architecture->sp)
        return fetch(walk, rule->cfa, cfa);

    /* The frame pointer points at its own saved value, whose distance from the CFA is known. */
    const struct saved_at *saved = rule_location(rule, architecture->fp);
    if (!saved || !architecture->keeps_frame_pointer(architecture, rule) ||
        !machine_knows(&walk->machine, architecture->fp))
        return FETCH_UNKNOWN;
    *cfa = walk->machine.registers[architecture->fp] - (uint64_t)(int64_t)saved->offset;
    return FETCH_DONE;
}

/* In an epilogue, CFI still gives the stack slot of a register that has been popped. */
static bool was_popped(const struct walk *walk, struct saved_at location)
{
    uint64_t address = walk->machine.registers[REGISTER_CFA] + (uint64_t)(int64_t)location.offset;

    return location.kind == LOCATION_MEMORY && location.base == REGISTER_CFA &&
           location.target != walk->architecture->pc && address < sp_of(walk);
}

static enum stack_end apply(struct walk *walk, const struct rule *rule, struct outcome *outcome)
{
    struct machine *machine = &walk->machine;
    enum fetch status = find_cfa(walk, rule, &outcome->sp);

    if (status != FETCH_DONE)
        return end_for(status);
    machine_set(machine, REGISTER_CFA, outcome->sp);

    enum fetch returns = machine_knows(machine, rule->return_register) ? FETCH_DONE : FETCH_UNKNOWN;
    outcome->return_address = machine->registers[rule->return_register];
    outcome->return_slot = 0;
    outcome->count = 0;
    outcome->lost = 0;
    for (uint32_t i = 0; i < rule->restored_count; i++) {
        struct saved_at location = rule->restored[i];
        uint64_t value = 0;

        if (!walk->site.is_caller && was_popped(walk, location))
            continue;
        status = fetch(walk, location, &value);
        if (location.target == rule->return_register) {
            outcome->return_address = value;
            returns = status;
            if (location.kind == LOCATION_MEMORY)
                outcome->return_slot =
                    machine->registers[location.base] + (uint64_t)(int64_t)location.offset;
        }
        if (status != FETCH_DONE) {
            outcome->lost |= REGISTER_BIT(location.target);
        } else if (location.target == walk->architecture->sp) {
            outcome->sp = value;
        } else {
            outcome->targets[outcome->count] = location.target;
            outcome->values[outcome->count++] = value;
        }
    }
    if (returns == FETCH_DONE && (outcome->lost & REGISTER_BIT(walk->architecture->sp)))
        return STACK_COPY_EXHAUSTED;
    return returns == FETCH_DONE ? STEPPED : end_for(returns);
}

static void commit(struct walk *walk, const struct outcome *outcome, unsigned flags)
{
    const struct architecture *architecture = walk->architecture;
    struct machine *machine = &walk->machine;
    uint64_t known = machine->known & architecture->callee_saved & ~outcome->lost;

    for (size_t i = 0; i < outcome->count; i++) {
        machine->registers[outcome->targets[i]] = outcome->values[i];
        known |= REGISTER_BIT(outcome->targets[i]);
    }
    /* A caller's own call overwrote its link register. */
    if (!(flags & RULE_SIGNAL_FRAME) && architecture->link_register != REGISTER_NONE)
        known &= ~REGISTER_BIT(architecture->link_register);
    machine->known = known;
    machine_set(machine, architecture->sp, outcome->sp);
    machine_set(machine, architecture->pc, outcome->return_address);
    walk->sp_is_inexact = flags & RULE_INEXACT_CFA;
    walk->last_step_was_doubtful = flags & RULE_DOUBTFUL;
}

/* Adds the caller whose registers the machine now holds. */
static enum stack_end push_caller(struct walk *walk, const struct site *caller,
                                  uint64_t return_slot)
{
    const struct machine *machine = &walk->machine;

    if (!walk_push(walk, caller,
                   (struct activation){.sp = sp_of(walk),
                                       .return_address = machine->registers[walk->architecture->pc],
                                       .return_slot = return_slot}))
        return STACK_TOO_DEEP;
    activation_hash_registers(&walk->activations[walk->count - 1], machine, walk->architecture);
    return STEPPED;
}

/* The stack pointer must rise, unless the frame was interrupted or the step changes stacks. */
static bool moves_up(const struct walk *walk, uint64_t caller_sp, unsigned flags)
{
    uint64_t sp = sp_of(walk);

    return caller_sp > sp || (flags & (RULE_SIGNAL_FRAME | RULE_MAY_SWITCH_STACK)) ||
           (caller_sp == sp && !walk->site.is_caller);
}

/*
 * On ARM, libgcc unwinds an exception in the very words that hold its caller's sp and, twice, the
 * return address. Once it has begun, they describe some frame further out.
 */
static bool is_rewritten(const struct walk *walk, const struct outcome *outcome)
{
    uint64_t sp, pc;

    return machine_load(&walk->machine, outcome->sp - 12, 4, &sp) != FETCH_DONE ||
           machine_load(&walk->machine, outcome->sp - 4, 4, &pc) != FETCH_DONE ||
           sp != outcome->sp || pc != outcome->return_address;
}

/*
 * A compiled Java method pushes the frame pointer but does not set it, so that it still points to
 * the nearest frame of the interpreter. The stack then holds its value, and above that a return
 * address into the interpreter.
 */
static bool skips_frames(struct walk *walk)
{
    const struct machine *machine = &walk->machine;
    uint64_t fp = machine->registers[walk->architecture->fp];
    uint64_t word = machine->word_size;
    uint64_t saved, address;
    struct site caller;

    for (uint64_t slot = sp_of(walk);
         slot + 2 * word <= fp &&
         machine_load(machine, slot, machine->word_size, &saved) == FETCH_DONE;
         slot += word)
        if (saved == fp &&
            machine_load(machine, slot + word, machine->word_size, &address) == FETCH_DONE &&
            walk_locate(walk, address, true, &caller) &&
            rule_cache_ask(walk->rules, &caller, SITE_MAY_CALL_COMPILED_JAVA))
            return true;
    return false;
}

/* Stale return addresses lie all over a stack, so one that a guess found must call this frame. */
static bool passes_vetting(struct walk *walk, const struct site *caller, unsigned flags)
{
    /* A guess can give the right caller and a wrong stack pointer, which shows a step later. */
    if (!(flags & (RULE_DOUBTFUL | RULE_NEEDS_CONFIRMED_CALL)) && !walk->last_step_was_doubtful &&
        walk->count >= walk->vetted_frames)
        return true;

    const struct rule *rule = rule_cache_find(walk->rules, caller);
    if ((rule->flags & RULE_SIGNAL_FRAME) || rule->kind == RULE_THREAD_START)
        return true;

    enum call_verdict needed = (flags & RULE_NEEDS_CONFIRMED_CALL) ? CALL_CONFIRMED
                               : walk->count < walk->vetted_frames ? CALL_POSSIBLE
                                                                   : CALL_UNLIKELY;
    return rule_cache_check_call(walk->rules, caller, &walk->site) >= needed;
}

/*
 * When C calls back into Go, the runtime returns to the goroutine's stack and makes up a return
 * address there, as if the goroutine's call of C had made this call. The C frames in between are on
 * the thread's own stack, which was not copied, so a gap takes the made-up frame's place.
 */
static bool step_over_c_frames(struct walk *walk, const struct outcome *outcome)
{
    struct site site;

    if (!walk_locate(walk, outcome->return_address, true, &site) ||
        (walk_follows_call(walk, &site) &&
         rule_cache_find(walk->rules, &site)->kind != RULE_THREAD_START) ||
        !walk_locate(walk, outcome->return_address, false, &site) ||
        !walk_push(walk, &site, (struct activation){0}))
        return false;
    commit(walk, outcome, 0);
    walk->frames[walk->count - 1] = (struct frame){0};
    walk->has_gap = true;
    return true;
}

static enum stack_end follow(struct walk *walk, const struct rule *rule)
{
    /* Copied, since asking the cache about the caller invalidates `rule`. */
    unsigned flags = rule->flags;
    unsigned methods = rule->methods;
    struct outcome outcome;
    struct site caller;
    enum stack_end end = apply(walk, rule, &outcome);

    if ((flags & RULE_MAY_SKIP_FRAMES) && skips_frames(walk))
        return STACK_BAD_FRAME;
    if (end != STEPPED)
        return (flags & RULE_MAY_SWITCH_STACK) ? STACK_ALTERNATE_STACK : end;
    if ((flags & RULE_MAY_BE_REWRITTEN) && is_rewritten(walk, &outcome))
        return STACK_ALTERNATE_STACK;
    if ((flags & RULE_MAY_HIDE_C_FRAMES) && step_over_c_frames(walk, &outcome))
        return STEPPED;
    if (!moves_up(walk, outcome.sp, flags))
        return STACK_BAD_FRAME;
    if (!walk_locate(walk, outcome.return_address, !(flags & RULE_SIGNAL_FRAME), &caller) ||
        (caller.is_caller && !walk_follows_call(walk, &caller)))
        return methods ? STACK_BAD_FRAME
                       : walk_note_dead_end(walk, outcome.return_address, outcome.sp);
    if (caller.is_caller && !passes_vetting(walk, &caller, flags)) {
        if (flags & RULE_NEEDS_CONFIRMED_CALL)
            return STACK_ALTERNATE_STACK;
        return methods ? STACK_BAD_FRAME
                       : walk_note_dead_end(walk, outcome.return_address, outcome.sp);
    }
    /* A native method's wrapper always sets the frame pointer, but calls no generated code. */
    if ((flags & RULE_MAY_SKIP_FRAMES) && walk->count > 1 &&
        module_kind(walk->frames[walk->count - 2].module) == MODULE_JIT &&
        !rule_cache_ask(walk->rules, &walk->site, SITE_MAY_CALL_COMPILED_JAVA))
        walk->rules->source->note_sound_link(&walk->site);
    /* A trampoline made no call: it is named by where the handler returns to. Go's asyncPreempt,
     * which has a frame of its own, did make one. */
    if ((flags & RULE_SIGNAL_FRAME) && !(flags & RULE_KEEPS_FRAME_POINTER) && walk->site.is_caller)
        walk->frames[walk->count - 1].address++;
    if (flags & RULE_SIGNAL_FRAME)
        walk->left_signal_stack = outcome.sp - sp_of(walk) > MAX_SIGNAL_FRAME_BYTES;
    commit(walk, &outcome, flags);
    walk->methods |= methods;
    return push_caller(walk, &caller, outcome.return_slot);
}

static enum stack_end without_rule(struct module *module)
{
    return module_elf(module) || module_kind(module) == MODULE_JIT ? STACK_NO_RULE : STACK_NO_FILE;
}

/*
 * Interrupted code that cannot be read has no frame of its own if it has just pushed the frame
 * pointer, or if the top of the stack returns to a caller with real tables. A return address into
 * other such code proves nothing: stale ones lie in the unused slots of its frames.
 */
static bool step_if_frameless(struct walk *walk)
{
    const struct architecture *architecture = walk->architecture;
    const struct machine *machine = &walk->machine;
    int32_t word = architecture->word_size;
    struct rule rule = rule_step(architecture->sp, word, architecture->pc);
    struct site caller;
    uint64_t top;

    if (machine_load(machine, sp_of(walk), machine->word_size, &top) != FETCH_DONE)
        return false;
    if (top == machine->registers[architecture->fp])
        rule.cfa.offset += word;
    else if (!walk_locate(walk, top, true, &caller) || !module_elf(caller.module) ||
             rule_cache_find(walk->rules, &caller)->methods)
        return false;
    rule.flags = RULE_DOUBTFUL;
    rule.methods = STACK_BY_FRAME_POINTER;
    rule_saved_at(&rule, architecture->pc, -word);
    return follow(walk, &rule) == STEPPED;
}

/* Searches the frame for a saved stack pointer: a slot that points at a return address. */
static bool step_by_saved_sp(struct walk *walk, struct rule *rule)
{
    const struct machine *machine = &walk->machine;
    uint64_t sp = sp_of(walk);
    uint64_t top;

    rule->cfa = (struct saved_at){.kind = LOCATION_VALUE, .base = walk->architecture->sp};
    for (uint64_t slot = sp; slot - sp < MAX_SEARCHED_FRAME_BYTES &&
                             machine_load(machine, slot, machine->word_size, &top) == FETCH_DONE;
         slot += machine->word_size) {
        if (top <= slot || top - sp >= MAX_SEARCHED_FRAME_BYTES)
            continue;
        rule->cfa.offset = (int32_t)(top - sp + machine->word_size);
        if (follow(walk, rule) == STEPPED)
            return true;
    }
    return false;
}

/*
 * Assembly that realigns its stack, as OpenSSL's does, may keep the old stack pointer below the new
 * one, which is not copied, or in a scratch register, which calls are assumed to destroy.
 */
static bool step_by_hidden_cfa(struct walk *walk)
{
    struct rule rule = *walk_rule(walk);
    uint64_t cfa;

    if (walk->architecture->link_register != REGISTER_NONE)
        return false;
    rule.flags |= RULE_DOUBTFUL;
    rule.methods = STACK_BY_FRAME_POINTER;
    if (fetch(walk, rule.cfa, &cfa) == FETCH_BELOW_COPY)
        return step_by_saved_sp(walk, &rule);
    if (rule.cfa.kind != LOCATION_VALUE || machine_knows(&walk->machine, rule.cfa.base) ||
        (walk->architecture->callee_saved & REGISTER_BIT(rule.cfa.base)))
        return false;
    walk->machine.known |= REGISTER_BIT(rule.cfa.base);
    return follow(walk, &rule) == STEPPED;
}

/* A register or slot that code without tables uses for something else may point anywhere. */
static bool is_far_from_stack(const struct walk *walk, struct saved_at cfa)
{
    uint64_t loaded;

    return walk->machine.registers[cfa.base] - sp_of(walk) > MAX_GUESSED_FRAME_BYTES ||
           (cfa.kind == LOCATION_MEMORY && fetch(walk, cfa, &loaded) == FETCH_DONE &&
            loaded - sp_of(walk) > MAX_GUESSED_FRAME_BYTES);
}

static bool is_new_thread(const struct walk *walk, const struct rule *rule)
{
    return (rule->flags & RULE_AFTER_CLONE) && machine_knows(&walk->machine, 0) &&
           !walk->machine.registers[0];
}

/* Some samples lack registers: a blocked thread's have only sp and pc. The code may still tell. */
static void recover_base(struct walk *walk, struct site site, unsigned base)
{
    site.seeks_base = true;

    const struct rule *rule = rule_cache_find(walk->rules, &site);
    if (rule->kind != RULE_STEP)
        return;
    machine_set(&walk->machine, base, sp_of(walk) + (uint64_t)(int64_t)rule->cfa.offset);
    walk->methods |= STACK_BY_INSTRUCTIONS;
    walk->last_step_was_doubtful = true;
}

static bool lacks_base(const struct walk *walk, const struct rule *rule)
{
    return rule->kind == RULE_STEP && rule->cfa.kind == LOCATION_VALUE && !walk->sp_is_inexact &&
           (walk->architecture->callee_saved & REGISTER_BIT(rule->cfa.base)) &&
           !machine_knows(&walk->machine, rule->cfa.base);
}

static enum stack_end step(struct walk *walk)
{
    struct site site = walk->site;
    bool ran_out = false;

    for (; site.attempt < RULE_MAX_ATTEMPTS; site.attempt++) {
        const struct rule *rule = rule_cache_find(walk->rules, &site);

        if (lacks_base(walk, rule)) {
            recover_base(walk, site, rule->cfa.base);
            rule = rule_cache_find(walk->rules, &site);
        }
        if (rule->flags & RULE_MAY_BE_FRAMELESS) {
            if (step_if_frameless(walk))
                return STEPPED;
            rule = rule_cache_find(walk->rules, &site);
        }
        if (rule->kind == RULE_THREAD_START || is_new_thread(walk, rule))
            return STACK_WHOLE;
        if (rule->kind == RULE_STACK_SWITCH)
            return STACK_ALTERNATE_STACK;
        if (rule->kind == RULE_NONE)
            break;

        unsigned rule_flags = rule->flags;
        bool is_doubtful = rule_flags & RULE_DOUBTFUL;
        bool is_wild =
            is_doubtful && rule->cfa.kind <= LOCATION_MEMORY && is_far_from_stack(walk, rule->cfa);
        enum stack_end end = follow(walk, rule);
        if (!is_doubtful && end == STACK_BAD_FRAME && step_by_hidden_cfa(walk))
            return STEPPED;
        if (!is_doubtful || end == STEPPED || end == STACK_TOO_DEEP ||
            ((rule_flags & RULE_MAY_BE_REWRITTEN) && end == STACK_ALTERNATE_STACK))
            return end;
        /* If the best guess needs more of the stack, a worse guess is not tried in its place. */
        ran_out = end == STACK_COPY_EXHAUSTED && !is_wild;
        if (ran_out)
            break;
    }
    return ran_out ? STACK_COPY_EXHAUSTED : without_rule(site.module);
}

enum stack_end walk_resume(struct walk *walk)
{
    enum stack_end end = step(walk);

    while (end == STEPPED) {
        const struct rule *rule;

        end = walk_plain_steps(walk, &rule);
        if (end != STEPPED)
            break;
        if (rule->flags & RULE_FOLLOWS_NO_CALL) {
            /* The fast path adds a caller before it has seen the caller's rule. */
            walk->count--;
            end = walk->last_step_was_doubtful
                      ? STACK_NO_RULE
                      : walk_note_dead_end(walk, walk->machine.registers[walk->architecture->pc],
                                           sp_of(walk));
        } else {
            end = step(walk);
        }
    }
    return end;
}

enum stack_end walk_from_registers(struct walk *walk)
{
    struct site first;
    enum stack_end end;

    walk->first_fp = walk->machine.registers[walk->architecture->fp];

    uint64_t pc = walk->machine.registers[walk->architecture->pc];
    if (!walk_locate(walk, pc, false, &first)) {
        /* Inside exec, the registers are still those of the program that is gone. */
        if (!walk->input->stack_size)
            return STACK_NO_USER_STATE;
        walk_push(walk, &(struct site){.address = pc}, (struct activation){0});
        return STACK_NO_FILE;
    }
    walk_push(walk, &first, (struct activation){0});
    end = walk_resume(walk);
    if (end != STACK_WHOLE && walk->left_signal_stack &&
        sp_of(walk) - walk->machine.stack_start >= walk->machine.stack_size)
        return STACK_ALTERNATE_STACK;
    return end;
}

enum stack_end walk_copy(struct walk *walk)
{
    return machine_start(&walk->machine, walk->architecture, walk->input)
               ? walk_from_registers(walk)
               : STACK_NO_USER_STATE;
}
