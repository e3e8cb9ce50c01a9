#include "profiler/resolve/stack_builder.h"

#include <linux/perf_event.h>

#include "internal/cursor.h"

static int push_frame(struct stack_builder *builder, struct module *module, uint64_t address)
{
    return module ? vec_push(&builder->frames, (struct frame){module, address}) : -ENOMEM;
}

static int push_kernel_frame(struct stack_builder *builder, uint64_t address)
{
    return push_frame(builder, module_set_kernel(builder->modules, address), address);
}

/* Addresses in no mapping say nothing by themselves, so they all count as one. */
static int push_unmapped_frame(struct stack_builder *builder)
{
    return push_frame(builder, module_set_unknown(builder->modules), 0);
}

static int push_sampled_frame(struct stack_builder *builder, const struct record *record,
                              const struct address_space *space)
{
    uint64_t ip = record->sample.ip;

    if (record->in_kernel)
        return push_kernel_frame(builder, ip);

    const struct mapping *mapping = address_space_find(space, ip);
    return mapping ? push_frame(builder, mapping->module, mapping_module_address(mapping, ip))
                   : push_unmapped_frame(builder);
}

/*
 * Pushes the kernel's callers, and points `input` at the chain's user part. Each part starts with
 * the interrupted address; the sample's own may be more precise, and is already pushed.
 */
static int split_chain(struct stack_builder *builder, const struct record *record,
                       struct unwind_input *input)
{
    struct cursor chain = cursor_over(record->sample.chain, record->sample.chain_length * 8);
    uint64_t context = record->in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
    size_t kernel_entries = 0;

    while (chain.left) {
        const uint8_t *entry = chain.at;
        uint64_t address = cursor_u64(&chain);

        if (address >= PERF_CONTEXT_MAX) {
            if (input->chain)
                break;
            context = address;
        } else if (context == PERF_CONTEXT_USER) {
            input->chain = input->chain ? input->chain : entry;
            input->chain_length++;
        } else if (context == PERF_CONTEXT_KERNEL && record->in_kernel && kernel_entries++ &&
                   push_kernel_frame(builder, address - 1)) {
            return -ENOMEM;
        }
    }
    return 0;
}

/* Returns 0 or -ENOMEM. */
static int walk_user_stack(struct stack_builder *builder, const struct record *record,
                           struct task *task, struct unwind_input *input,
                           struct unwind_result *walk)
{
    if (unwind(builder->unwinder, input, walk))
        return -ENOMEM;
    if (!builder->uncopied || !walk->copy_start || task->exited)
        return 0;
    uncopied_pages_note(&task->uncopied, record, walk->copy_start);
    if (!walk->copy_ran_out ||
        !uncopied_pages_complete(builder->uncopied, &task->uncopied, record, walk->copy_start))
        return 0;
    input->stack = builder->uncopied->completed.bytes;
    input->stack_size = builder->uncopied->completed.size;

    int result = unwind(builder->unwinder, input, walk);
    walk->methods |= STACK_BY_JOINING;
    return result;
}

static int push_user_frames(struct stack_builder *builder, const struct record *record,
                            struct task *task, struct unwind_input *input, struct sample *sample)
{
    struct unwind_result walk;

    if (walk_user_stack(builder, record, task, input, &walk) ||
        vec_reserve(&builder->frames, builder->frames.count + walk.count))
        return -ENOMEM;
    builder->walk = walk;
    sample->end = walk.end;
    sample->methods = (uint8_t)walk.methods;
    if (walk.end == STACK_COPY_EXHAUSTED && record->sample.stack_shortened)
        sample->end = STACK_SHORTENED;

    /*
     * During exec the registers are still those of the program that has just been unmapped. The new
     * one has no frames yet, so none is missing.
     */
    if (record->in_kernel && (!walk.count || (walk.count == 1 && !walk.frames[0].module))) {
        sample->end = task->in_exec ? STACK_WHOLE : STACK_NO_USER_STATE;
        sample->methods = 0;
        builder->walk.count = 0;
        return 0;
    }
    task->in_exec = false;
    for (size_t i = record->in_kernel ? 0 : 1; i < walk.count; i++) {
        if (walk.frames[i].module)
            builder->frames.items[builder->frames.count++] = walk.frames[i];
        else if (push_unmapped_frame(builder))
            return -ENOMEM;
    }
    return 0;
}

int stack_builder_collect(struct stack_builder *builder, const struct record *record,
                          struct task *task, struct sample *sample)
{
    const struct record_sample *taken = &record->sample;
    struct unwind_input input = {
        .space = &task->leader->space,
        .kernel_arch = builder->kernel_arch,
        .task_is_32_bit = taken->registers_are_32_bit,
        .registers = taken->registers,
        .register_mask = taken->register_mask,
        .stack = taken->stack,
        .stack_size = taken->stack_size,
        .history = task->exited ? NULL : &task->history,
    };

    builder->frames.count = 0;
    builder->walk.count = 0;
    sample->methods = 0;
    if (record->in_guest) {
        sample->end = STACK_NO_USER_STATE;
        return push_unmapped_frame(builder);
    }
    if (push_sampled_frame(builder, record, input.space) || split_chain(builder, record, &input))
        return -ENOMEM;
    if (input.registers || input.chain)
        return push_user_frames(builder, record, task, &input, sample);

    if (!taken->chain && !taken->register_mask)
        sample->end = STACK_NOT_RECORDED;
    else if (record->in_kernel && !input.space->mappings.count)
        sample->end = STACK_WHOLE; /* a kernel thread has no user part */
    else
        sample->end = STACK_NO_USER_STATE;
    return 0;
}

/* Successive stacks mostly share their outer frames, whose nodes need no second look-up. */
uint32_t stack_builder_intern(struct stack_builder *builder, const struct frame *frames,
                              size_t count)
{
    size_t known =
        builder->previous_epoch == builder->catalog->stack_epoch ? builder->previous.count : 0;
    uint32_t node = NO_ID;

    if (vec_reserve(&builder->previous, count))
        return NO_ID;
    builder->previous.count = 0;
    builder->previous_epoch = builder->catalog->stack_epoch;

    for (size_t depth = 0; depth < count; depth++) {
        struct frame frame = frames[count - 1 - depth];
        struct built_frame *built = &builder->previous.items[depth];

        /* A JIT address may hold other code by now. */
        if (depth >= known || built->frame.module != frame.module ||
            built->frame.address != frame.address || module_kind(frame.module) == MODULE_JIT) {
            uint32_t location = namer_locate(builder->namer, frame.module, frame.address);

            known = 0;
            built->frame = frame;
            built->node =
                location == NO_ID ? NO_ID : catalog_stack(builder->catalog, node, location);
            if (built->node == NO_ID)
                return NO_ID;
        }
        node = built->node;
    }
    builder->previous.count = count;
    return node;
}

void stack_builder_free(struct stack_builder *builder)
{
    vec_free(&builder->frames);
    vec_free(&builder->previous);
}
