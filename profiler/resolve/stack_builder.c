#include "profiler/resolve/stack_builder.h"

#include "internal/cursor.h"

void stack_builder_init(struct stack_builder *builder, struct module_set *modules,
                        struct unwinder *unwinder, struct uncopied_pool *uncopied,
                        enum arch kernel_arch)
{
    *builder = (struct stack_builder){
        .modules = modules, .unwinder = unwinder, .uncopied = uncopied, .kernel_arch = kernel_arch};
}

void stack_builder_begin(struct stack_builder *builder, struct catalog *catalog,
                         struct namer *namer, struct sink *sink)
{
    builder->catalog = catalog;
    builder->namer = namer;
    builder->sink = sink;
    builder->previous.count = 0;
}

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

/* The chain starts with the interrupted address. The sample's own is more precise, and is pushed.
 */
static int push_kernel_callers(struct stack_builder *builder, const struct record *record)
{
    const struct record_chain *kernel = &record->sample.kernel_chain;
    struct cursor chain = cursor_over(kernel->entries, record->in_kernel ? kernel->length * 8 : 0);

    for (cursor_u64(&chain); chain.left;)
        if (push_kernel_frame(builder, cursor_u64(&chain) - 1))
            return -ENOMEM;
    return 0;
}

/* Returns 0 or -ENOMEM. */
static int walk_user_stack(struct stack_builder *builder, const struct record *record,
                           struct sampled_thread *thread, struct unwind_input *input,
                           struct unwind_result *walk)
{
    if (unwind(builder->unwinder, input, walk))
        return -ENOMEM;
    if (!builder->uncopied || !walk->copy_start || thread->exited)
        return 0;
    uncopied_pages_note(&thread->uncopied, record, walk->copy_start);
    if (!walk->copy_ran_out ||
        !uncopied_pages_complete(builder->uncopied, &thread->uncopied, record, walk->copy_start))
        return 0;
    input->stack = builder->uncopied->completed.bytes;
    input->stack_size = builder->uncopied->completed.size;

    int result = unwind(builder->unwinder, input, walk);
    walk->methods |= STACK_BY_JOINING;
    return result;
}

static int push_user_frames(struct stack_builder *builder, const struct record *record,
                            struct sampled_thread *thread, struct unwind_input *input,
                            struct sample *sample)
{
    struct unwind_result walk;

    if (walk_user_stack(builder, record, thread, input, &walk) ||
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
        sample->end = thread->in_exec ? STACK_WHOLE : STACK_NO_USER_STATE;
        sample->methods = 0;
        builder->walk.count = 0;
        return 0;
    }
    thread->in_exec = false;
    for (size_t i = record->in_kernel ? 0 : 1; i < walk.count; i++) {
        if (walk.frames[i].module)
            builder->frames.items[builder->frames.count++] = walk.frames[i];
        else if (push_unmapped_frame(builder))
            return -ENOMEM;
    }
    return 0;
}

int stack_builder_collect(struct stack_builder *builder, const struct record *record,
                          struct sampled_thread *thread, struct sample *sample)
{
    const struct record_sample *taken = &record->sample;
    struct unwind_input input = {
        .space = &thread->process->space,
        .kernel_arch = builder->kernel_arch,
        .task_is_32_bit = taken->registers_are_32_bit,
        .registers = taken->registers,
        .register_mask = taken->register_mask,
        .stack = taken->stack,
        .stack_size = taken->stack_size,
        .chain = taken->user_chain.entries,
        .chain_length = taken->user_chain.length,
        .history = thread->exited ? NULL : &thread->history,
    };

    builder->frames.count = 0;
    builder->walk.count = 0;
    sample->methods = 0;
    if (record->in_guest) {
        sample->end = STACK_NO_USER_STATE;
        return push_unmapped_frame(builder);
    }
    if (push_sampled_frame(builder, record, input.space) || push_kernel_callers(builder, record))
        return -ENOMEM;
    if (input.registers || input.chain)
        return push_user_frames(builder, record, thread, &input, sample);

    if (!taken->has_chains && !taken->register_mask)
        sample->end = STACK_NOT_RECORDED;
    else if (record->in_kernel && !input.space->mappings.count)
        sample->end = STACK_WHOLE; /* a kernel thread has no user part */
    else
        sample->end = STACK_NO_USER_STATE;
    return 0;
}

/* Successive stacks mostly share their outer frames, whose nodes need no second look-up. */
static uint32_t intern(struct stack_builder *builder, const struct frame *frames, size_t count)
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

int stack_builder_emit(struct stack_builder *builder, struct sample *sample,
                       const struct frame *frames, size_t count, struct error *error)
{
    sample->stack = intern(builder, frames, count);
    return sample->stack == NO_ID ? error_no_memory(error)
                                  : builder->sink->add_sample(builder->sink, sample, error);
}

void stack_builder_free(struct stack_builder *builder)
{
    vec_free(&builder->frames);
    vec_free(&builder->previous);
}
