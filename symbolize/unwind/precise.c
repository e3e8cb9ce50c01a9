#include "symbolize/unwind/precise.h"

#include "symbolize/unwind/stack_base.h"

/* How many frames may have returned, or been entered, before the interrupt. */
#define CHANGED_FRAMES 8
#define SEARCHED_BYTES 4096

/* How far apart, in one function, a call and the place that it has led to since can lie. */
#define SKID_REACH 512
#define SIBLING_REACH 16384 /* more is allowed where the stack itself shows the function */

struct precise_walk {
    struct walk *walk;
    struct walk fresh; /* with the sample's registers, and no frames */
    struct site sampled;
    struct instruction_summary instruction; /* the sampled one */
    uint64_t interrupted_pc;                /* 0 when it is not known */
    enum stack_end end;
};

static uint64_t *sp_of(struct walk *walk)
{
    return &walk->machine.registers[walk->architecture->sp];
}

static enum call_verdict verdict_on(const struct walk *walk, size_t caller)
{
    struct site outer = walk_site_of(walk, caller), inner = walk_site_of(walk, caller - 1);

    return rule_cache_check_call(walk->rules, &outer, &inner);
}

static bool has_callers(struct precise_walk *precise)
{
    struct walk *walk = precise->walk;

    if ((precise->end == STACK_BAD_FRAME || precise->end == STACK_NO_RULE) && walk->count > 1 &&
        walk_is_at_stack_base(walk))
        precise->end = STACK_WHOLE;
    return precise->end == STACK_WHOLE ||
           (walk->count > 1 && precise->end == STACK_COPY_EXHAUSTED) ||
           walk->count > CHANGED_FRAMES;
}

/* Walks as if the thread were at `pc`. Returns the verdict on the first caller. */
static enum call_verdict walk_as(struct precise_walk *precise, uint64_t pc, uint64_t popped)
{
    struct walk *walk = precise->walk;

    *walk = precise->fresh;
    machine_set(&walk->machine, walk->architecture->pc, pc);
    *sp_of(walk) += popped;
    precise->end = walk_from_registers(walk);
    if (!has_callers(precise))
        return CALL_IMPOSSIBLE;
    return walk->count > 1 ? verdict_on(walk, 1) : CALL_POSSIBLE;
}

/* PEBS: the sampled instruction has run. */
static enum call_verdict walk_after_instruction(struct precise_walk *precise)
{
    const struct unwind_input *input = precise->walk->input;
    struct walk *walk = precise->walk;
    enum call_verdict verdict = CALL_IMPOSSIBLE;

    switch (precise->instruction.kind) {
    case INSTRUCTION_CALL:
        return walk_as(precise, input->precise_pc, walk->architecture->word_size);
    case INSTRUCTION_JUMP:
        return walk_as(precise, input->precise_pc, 0);
    case INSTRUCTION_RETURN:
        /* The return address is gone: it lay below the stack pointer, where the copy starts. */
        *walk = precise->fresh;
        walk_push(walk, &precise->sampled, (struct activation){0});
        walk->dead_end = (struct dead_end){.frame_count = 1, .sp = *sp_of(walk)};
        break;
    default:
        verdict = walk_as(precise, input->precise_pc + precise->instruction.length, 0);
    }
    return verdict;
}

/* Goes on from a call of the outermost frame's function that `within`'s function makes. */
static bool resume_at_call(struct precise_walk *precise, const struct walk *stopped,
                           const struct site *within, uint32_t reach, uint64_t return_slot)
{
    struct walk *walk = precise->walk;
    struct site callee = walk_site_of(stopped, stopped->count - 1), call;
    size_t count = stopped->count;

    *walk = *stopped;
    if (!rule_cache_find_call(walk->rules, within, reach, &callee, &call))
        return false;
    /* A callee that has returned has restored its registers, and any other has had them
     * overwritten. */
    if (count > 1 || precise->instruction.kind != INSTRUCTION_RETURN)
        walk->machine.known = 0;
    machine_set(&walk->machine, walk->architecture->sp, stopped->dead_end.sp);
    walk->methods |= STACK_BY_INSTRUCTIONS;
    walk->dead_end.frame_count = 0;
    if (!walk_push(walk, &call, (struct activation){.sp = stopped->dead_end.sp}))
        return false;
    precise->end = walk_resume(walk);
    return has_callers(precise) && walk->count > count + 1 &&
           (!return_slot || walk->activations[count + 1].return_slot == return_slot);
}

/*
 * The walk has met a return address that is gone or overwritten, but knows its caller's sp. That
 * caller must be a function that calls the frame, and whose own frame ends at a return address.
 */
static bool find_lost_caller(struct precise_walk *precise)
{
    struct walk *walk = precise->walk;
    const struct walk stopped = *walk;
    struct site site, target;
    uint64_t word;

    if (stopped.dead_end.frame_count != stopped.count || stopped.count > CHANGED_FRAMES)
        return false;
    /* It has made another call since, or was running at the interrupt. */
    if (walk_locate(walk, stopped.dead_end.return_address, true, &site) &&
        resume_at_call(precise, &stopped, &site, SIBLING_REACH, 0))
        return true;
    if (walk_locate(walk, precise->interrupted_pc, false, &site) &&
        resume_at_call(precise, &stopped, &site, SKID_REACH, 0))
        return true;
    /* Or its own return address is still there, and says which function it is. */
    for (uint64_t slot = stopped.dead_end.sp;
         slot - stopped.dead_end.sp < SEARCHED_BYTES &&
         machine_load(&stopped.machine, slot, stopped.machine.word_size, &word) == FETCH_DONE;
         slot += stopped.machine.word_size)
        if (walk_locate(walk, word, true, &site) &&
            walk->architecture->call_target(&site, &target) &&
            resume_at_call(precise, &stopped, &target, CALL_ANYWHERE, slot))
            return true;
    return false;
}

static bool is_same_function(const struct walk *walk, const struct site *a, const struct site *b)
{
    return a->module == b->module && b->module && walk->architecture->function_start(a) &&
           walk->architecture->function_start(a) == walk->architecture->function_start(b);
}

/* Puts `inner` in place of the walk's innermost `dropped` frames. */
static void replace_innermost(struct walk *walk, size_t dropped, const struct site *inner,
                              size_t count)
{
    size_t kept = walk->count - dropped;

    memmove(walk->frames + count, walk->frames + dropped, kept * sizeof(*walk->frames));
    memmove(walk->activations + count, walk->activations + dropped,
            kept * sizeof(*walk->activations));
    for (size_t i = 0; i < count; i++) {
        walk->frames[i] = (struct frame){inner[i].module, inner[i].address};
        walk->activations[i] = (struct activation){0};
    }
    walk->count = kept + count;
}

/*
 * The walk is of the interrupt's stack. The sampled function is either still on it, or has returned
 * to a function on it that calls it.
 */
static bool attach_sampled_frame(struct walk *walk, const struct site *sampled)
{
    struct site inner[2] = {*sampled}, call;
    size_t caller = SIZE_MAX;

    for (size_t i = 0; i < walk->count && i < CHANGED_FRAMES; i++) {
        struct site site = walk_site_of(walk, i);

        if (is_same_function(walk, sampled, &site)) {
            replace_innermost(walk, i + 1, inner, 1);
            return true;
        }
    }
    for (size_t i = 0; i < walk->count && i < CHANGED_FRAMES && walk->frames[i].module; i++) {
        struct site site = walk_site_of(walk, i);

        if (!rule_cache_find_call(walk->rules, &site, SKID_REACH, sampled, &call))
            continue;
        if (caller != SIZE_MAX)
            return false;
        caller = i;
        inner[1] = call;
    }
    if (caller == SIZE_MAX || walk->count == STACK_MAX_FRAMES)
        return false;
    replace_innermost(walk, caller + 1, inner, 2);
    walk->methods |= STACK_BY_INSTRUCTIONS;
    return true;
}

static enum stack_end give_up(struct walk *walk, const struct site *sampled)
{
    walk->count = walk->methods = 0;
    walk_push(walk, sampled, (struct activation){0});
    return STACK_SAMPLED_LATE;
}

static uint64_t first_of_chain(const struct unwind_input *input)
{
    struct cursor chain = cursor_over(input->chain, input->chain_length * sizeof(uint64_t));

    return cursor_u64(&chain);
}

/* From the surest reading to the least sure. */
static bool find_reading(struct precise_walk *precise)
{
    const struct unwind_input *input = precise->walk->input;
    enum call_verdict after =
        input->is_past_instruction ? walk_after_instruction(precise) : CALL_IMPOSSIBLE;

    if (after == CALL_CONFIRMED)
        return true;

    enum call_verdict before = walk_as(precise, input->precise_pc, 0);
    if (before == CALL_CONFIRMED)
        return true;
    if (precise->interrupted_pc &&
        walk_as(precise, precise->interrupted_pc, 0) != CALL_IMPOSSIBLE &&
        attach_sampled_frame(precise->walk, &precise->sampled))
        return true;
    if (input->is_past_instruction &&
        (walk_after_instruction(precise) != CALL_IMPOSSIBLE || find_lost_caller(precise)))
        return true;
    return walk_as(precise, input->precise_pc, 0) != CALL_IMPOSSIBLE || find_lost_caller(precise);
}

enum stack_end walk_precise_copy(struct walk *walk)
{
    const struct architecture *architecture = walk->architecture;
    const struct unwind_input *input = walk->input;
    struct precise_walk precise = {.walk = walk};

    if (!input->stack_size || !walk_locate(walk, input->precise_pc, false, &precise.sampled) ||
        !architecture->summarize(&precise.sampled, &precise.instruction) ||
        !machine_start(&walk->machine, architecture, input))
        return walk_copy(walk);
    precise.interrupted_pc = walk->machine.registers[architecture->pc];
    if (precise.interrupted_pc == input->precise_pc)
        precise.interrupted_pc = first_of_chain(input);
    walk->vetted_frames = CHANGED_FRAMES;
    precise.fresh = *walk;
    return find_reading(&precise) ? precise.end : give_up(walk, &precise.sampled);
}

enum stack_end walk_precise_chain(struct walk *walk)
{
    struct site sampled;

    walk->count = walk->methods = 0;

    enum stack_end end = walk_chain(walk);
    if (first_of_chain(walk->input) == walk->input->precise_pc || !walk->count ||
        !walk_locate(walk, walk->input->precise_pc, false, &sampled) || !module_elf(sampled.module))
        return end;
    return attach_sampled_frame(walk, &sampled) ? end : give_up(walk, &sampled);
}
