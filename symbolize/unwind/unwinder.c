#include "symbolize/unwind/unwinder.h"

#include "symbolize/unwind/walk.h"

struct unwinder {
    struct rule_cache rules;
    uint64_t frame_total;
    struct frame frames[STACK_MAX_FRAMES];
    struct activation activations[STACK_MAX_FRAMES];
};

struct unwinder *unwinder_new(void)
{
    return calloc(1, sizeof(struct unwinder));
}

void unwinder_free(struct unwinder *unwinder)
{
    if (unwinder)
        rule_cache_free(&unwinder->rules);
    free(unwinder);
}

static const struct architecture *task_architecture(const struct unwind_input *input)
{
    if (input->task_is_32_bit && input->kernel_arch == ARCH_X86_64)
        return &architecture_x86_32;
    if (input->task_is_32_bit && input->kernel_arch == ARCH_AARCH64)
        return &architecture_arm;
    return architecture_of(input->kernel_arch);
}

int unwind(struct unwinder *unwinder, const struct unwind_input *input,
           struct unwind_result *result)
{
    struct walk walk = {.input = input,
                        .architecture = task_architecture(input),
                        .rules = &unwinder->rules,
                        .frames = unwinder->frames,
                        .activations = unwinder->activations};
    enum stack_end end = STACK_NO_USER_STATE;

    unwinder->rules.out_of_memory = false;
    if (walk.architecture && input->registers)
        end = walk_copy(&walk);
    unwinder->frame_total += walk.count;
    *result = (struct unwind_result){walk.frames, walk.count, end, walk.methods};
    return unwinder->rules.out_of_memory ? -ENOMEM : 0;
}

void stack_history_free(struct unwinder *unwinder, struct stack_history *history)
{
    (void)unwinder;
    free(history);
}

struct unwinder_statistics unwinder_statistics(const struct unwinder *unwinder)
{
    return (struct unwinder_statistics){unwinder->frame_total, unwinder->rules.misses};
}
