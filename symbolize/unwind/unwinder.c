#include "symbolize/unwind/unwinder.h"

#include "symbolize/unwind/join.h"
#include "symbolize/unwind/precise.h"
#include "symbolize/unwind/stack_base.h"

/* A copy this small serves only to find the caller of a function that has no frame yet. */
#define LEAF_COPY_BYTES 128

struct unwinder {
    struct rule_cache rules;
    size_t history_bytes;
    uint64_t frame_total;
    struct frame frames[STACK_MAX_FRAMES];
    struct activation activations[STACK_MAX_FRAMES];
};

struct unwinder *unwinder_new(const struct rule_source *source)
{
    struct unwinder *unwinder = calloc(1, sizeof(*unwinder));

    if (unwinder)
        unwinder->rules = rule_cache_of(source);
    return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
    if (unwinder)
        rule_cache_free(&unwinder->rules);
    free(unwinder);
}

/* Only registers come with a word size. Without them, the sampled file tells. */
static bool task_is_32_bit(const struct unwind_input *input)
{
    if (input->registers || input->task_is_32_bit)
        return input->task_is_32_bit;

    struct cursor chain = cursor_over(input->chain, input->chain_length * sizeof(uint64_t));
    const struct mapping *mapping = address_space_find(input->space, cursor_u64(&chain));
    enum arch id = mapping ? module_arch(mapping->module) : ARCH_UNKNOWN;
    return id == ARCH_X86_32 || id == ARCH_ARM;
}

static enum arch task_arch(const struct unwind_input *input)
{
    if (input->kernel_arch == ARCH_X86_64 && task_is_32_bit(input))
        return ARCH_X86_32;
    if (input->kernel_arch == ARCH_AARCH64 && task_is_32_bit(input))
        return ARCH_ARM;
    return input->kernel_arch;
}

static bool is_leaf_copy(const struct unwind_input *input)
{
    return input->chain && input->stack_size && input->stack_size <= LEAF_COPY_BYTES;
}

/* Large arrays in main push its return address out of every copy, but only start code calls it. */
static bool ends_in_main(struct walk *walk)
{
    return walk->input->stack_size && walk->site.module &&
           rule_cache_ask(walk->rules, &walk->site, SITE_IS_IN_MAIN);
}

/* If it fails, the walk is as it was. */
static bool join(struct walk *walk, const struct walk *copied, const struct stack_history *history,
                 struct unwind_result *result)
{
    if (!walk->input->read_stack) {
        result->is_ambiguous = history_cannot_tell_callers(copied);
        if (result->is_ambiguous || !history_join(history, walk, copied->count))
            return false;
        walk->methods |= STACK_JOIN_UNCONFIRMED;
        return true;
    }

    size_t own_count = walk->count;
    result->own_methods = walk->methods;
    if (join_to_readings(walk, copied, history, &result->evidence)) {
        result->joined_count = walk->count - own_count;
        return true;
    }
    *walk = *copied;
    walk_continue_by_chain(walk);
    return false;
}

/* For a walk that has become whole past its first `copied` frames. */
static void note_change_in_chain(const struct walk *walk, size_t copied,
                                 const struct stack_history *history,
                                 struct join_evidence *evidence)
{
    if (walk->input->read_stack && !evidence->change.end &&
        history_chain_shows_change(history, walk, copied))
        evidence->change =
            (struct change_window){history_sightings(history).before, walk->input->time};
}

/* The chain was read with this sample, so it is tried before joining, which must agree with it. */
static enum stack_end go_past_copy(struct walk *walk, enum stack_end end,
                                   struct unwind_result *result)
{
    const struct stack_history *history = walk->input->history ? *walk->input->history : NULL;

    if (walk->left_signal_stack)
        return end;
    if (is_leaf_copy(walk->input))
        return walk_finish_by_chain(walk);

    result->wants_chain = walk_can_continue_by_chain(walk);

    const struct walk copied = *walk;
    if (walk_continue_by_chain(walk) || (end == STACK_COPY_EXHAUSTED && ends_in_main(walk))) {
        note_change_in_chain(walk, copied.count, history, &result->evidence);
        history_add_thread_start(history, walk);
        return STACK_WHOLE;
    }
    if (end == STACK_COPY_EXHAUSTED && !walk->has_gap && join(walk, &copied, history, result)) {
        note_change_in_chain(walk, copied.count, history, &result->evidence);
        return STACK_WHOLE;
    }
    /* The chain crossed to the other stack, and met the kernel's limit on its length. */
    if (end == STACK_ALTERNATE_STACK && walk->count > copied.count)
        return STACK_TOO_DEEP;
    /* The kernel could read none of the stack: it is gone, or its page is being faulted in. */
    return walk->input->stack_size ? end : STACK_NO_USER_STATE;
}

static enum stack_end walk_stack(struct unwinder *unwinder, struct walk *walk,
                                 struct unwind_result *result)
{
    bool is_precise =
        walk->input->precise_pc && walk->architecture && walk->architecture->summarize;

    if (!walk->architecture || !walk->input->registers)
        return is_precise ? walk_precise_chain(walk) : walk_chain(walk);

    enum stack_end end = is_precise ? walk_precise_copy(walk) : walk_copy(walk);
    if ((end == STACK_BAD_FRAME || end == STACK_NO_RULE) && walk_is_at_stack_base(walk))
        end = STACK_WHOLE;
    result->copy_ran_out = end == STACK_COPY_EXHAUSTED;
    if (end == STACK_COPY_EXHAUSTED || end == STACK_ALTERNATE_STACK)
        end = go_past_copy(walk, end, result);
    /* The chain is of the interrupt, so it may not fit a precise sample's own registers. */
    if (end != STACK_WHOLE && is_precise && is_leaf_copy(walk->input))
        return walk_precise_chain(walk);
    if (end == STACK_WHOLE && walk->has_gap)
        end = STACK_ALTERNATE_STACK;
    if (end == STACK_WHOLE && walk->input->history && !is_leaf_copy(walk->input))
        history_remember(walk->input->history, walk, &unwinder->history_bytes);
    return end;
}

int unwind(struct unwinder *unwinder, const struct unwind_input *input,
           struct unwind_result *result)
{
    struct walk walk = {.input = input,
                        .architecture = unwinder->rules.source->architecture_of(task_arch(input)),
                        .rules = &unwinder->rules,
                        .frames = unwinder->frames,
                        .activations = unwinder->activations,
                        .seen = {.before = input->time}};

    if (input->history)
        history_prefetch(*input->history);
    walk.site.architecture = walk.architecture;
    unwinder->rules.out_of_memory = false;
    *result = (struct unwind_result){.frames = walk.frames, .activations = walk.activations};
    result->end = walk_stack(unwinder, &walk, result);
    result->count = walk.count;
    result->methods = walk.methods;
    result->copy_start = walk.machine.stack_start;
    if (result->end == STACK_WHOLE && input->history)
        result->is_ambiguous = history_is_ambiguous(*input->history);
    unwinder->frame_total += walk.count;
    return unwinder->rules.out_of_memory ? -ENOMEM : 0;
}

void unwinder_forget(struct unwinder *unwinder, const struct module *module)
{
    rule_cache_forget(&unwinder->rules, module);
}

void stack_history_free(struct unwinder *unwinder, struct stack_history *history)
{
    history_free(history, &unwinder->history_bytes);
}

struct unwinder_statistics unwinder_statistics(const struct unwinder *unwinder)
{
    return (struct unwinder_statistics){unwinder->frame_total, unwinder->rules.misses};
}
