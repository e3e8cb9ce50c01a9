#include "profiler/resolve/stack_builder.h"

#include "internal/cursor.h"

/* A record has at most 64 KB, of which the kernel's chains and the registers take up to 3. */
#define LARGEST_COPY_BYTES 62000

/* What the unwinder's callback needs to find one sample's readings. */
struct reading_request {
    struct stack_watcher *watcher;
    struct sampled_thread *thread;
    const struct record *record;
};

void stack_builder_init(struct stack_builder *builder, struct module_set *modules,
                        struct unwinder *unwinder, struct process_table *live,
                        enum arch kernel_arch)
{
    *builder = (struct stack_builder){
        .modules = modules, .unwinder = unwinder, .live = live, .kernel_arch = kernel_arch};
}

void stack_builder_begin(struct stack_builder *builder, struct catalog *catalog,
                         struct namer *namer, struct sink *sink)
{
    builder->catalog = catalog;
    builder->namer = namer;
    builder->sink = sink;
    stack_cache_free(&builder->cache);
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

static void find_readings(void *argument, uint64_t needed, struct stack_reading *before,
                          struct stack_reading *after)
{
    const struct reading_request *request = argument;
    struct sampled_thread *thread = request->thread;

    /* A copy that met a fault is mended by one reading, in uncopied_pages.c. */
    if (!thread->exited && (thread->watch || !request->record->sample.stack_met_fault))
        stack_watch_find(request->watcher, &thread->watch, request->record, needed, before, after);
}

/* Returns 0 or -ENOMEM. */
static int walk_live_stack(struct stack_builder *builder, const struct record *record,
                           struct sampled_thread *thread, struct unwind_input input,
                           struct unwind_result *walk)
{
    struct uncopied_pool *pool = &builder->live->uncopied;
    struct reading_request request = {&builder->live->watcher, thread, record};

    stack_watcher_advance(request.watcher, record->time);
    input.read_stack = find_readings;
    input.reader = &request;
    if (unwind(builder->unwinder, &input, walk))
        return -ENOMEM;
    if (!walk->copy_start || thread->exited)
        return 0;
    /* During exec, the registers are still those of the old program, in no module. */
    if (thread->has_new_stack && walk->count && walk->frames[0].module) {
        thread->has_new_stack = false;
        uncopied_pages_forestall(pool, record->tid, walk->copy_start);
    }
    uncopied_pages_note(&thread->uncopied, record, walk->copy_start);
    if (!walk->copy_ran_out ||
        !uncopied_pages_complete(pool, &thread->uncopied, record, walk->copy_start))
        return 0;
    input.stack = pool->completed.bytes;
    input.stack_size = pool->completed.size;

    int result = unwind(builder->unwinder, &input, walk);
    walk->methods |= STACK_BY_JOINING;
    return result;
}

/* Takes back a join unless the thread's callers stay for long enough to be told by readings. */
static void judge_join(struct stack_builder *builder, const struct record *record,
                       struct sampled_thread *thread, uint32_t thread_id,
                       struct unwind_result *walk)
{
    if (caller_changes_note(&thread->caller_changes, walk->evidence.change))
        pending_joins_review(&builder->pending, thread_id, &thread->caller_changes);
    if (!walk->joined_count)
        return;
    stack_watch_limit(&builder->live->watcher, thread->watch,
                      walk->activations[walk->count - 1].sp);
    if (caller_changes_allow(&thread->caller_changes, record->time, walk->evidence.unseen_for))
        return;
    walk->count -= walk->joined_count;
    walk->joined_count = 0;
    walk->methods = walk->own_methods;
    walk->end = STACK_COPY_EXHAUSTED;
}

static enum stack_end why_copy_ended(const struct record_sample *sample)
{
    if (sample->stack_shortened)
        return STACK_SHORTENED;
    if (sample->stack_size >= LARGEST_COPY_BYTES)
        return STACK_LARGEST_COPY_EXHAUSTED;
    return sample->stack_met_fault ? STACK_PAGE_NOT_COPIED : STACK_COPY_EXHAUSTED;
}

/* They go in front of the user frames, which end `frames`. Returns 0 or -ENOMEM. */
static int insert_python_frames(struct stack_builder *builder, const struct record *record,
                                const struct sampled_thread *thread)
{
    size_t user_count = builder->walk.count;
    struct frame_run block;

    if (python_read_sample(builder->python, record, thread->exited ? NULL : &thread->process->space,
                           &builder->walk, &block) ||
        vec_reserve(&builder->frames, builder->frames.count + block.count))
        return -ENOMEM;
    if (!block.count)
        return 0;

    struct frame *user = builder->frames.items + builder->frames.count - user_count;
    memmove(user + block.count, user, user_count * sizeof(*user));
    memcpy(user, block.frames, block.count * sizeof(*user));
    builder->frames.count += block.count;
    return 0;
}

static int push_user_frames(struct stack_builder *builder, const struct record *record,
                            struct sampled_thread *thread, struct unwind_input *input,
                            struct sample *sample)
{
    struct unwind_result walk;

    if ((builder->live ? walk_live_stack(builder, record, thread, *input, &walk)
                       : unwind(builder->unwinder, input, &walk)) ||
        vec_reserve(&builder->frames, builder->frames.count + walk.count))
        return -ENOMEM;
    judge_join(builder, record, thread, sample->thread, &walk);
    builder->walk = walk;
    builder->has_wanted_chain |= walk.wants_chain;
    builder->end_without_join = why_copy_ended(&record->sample);
    sample->end = walk.end == STACK_COPY_EXHAUSTED ? builder->end_without_join : walk.end;
    sample->methods = (uint8_t)walk.methods;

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

    struct frame *added = builder->frames.items + builder->frames.count;
    const struct frame unmapped = {module_set_unknown(builder->modules), 0};
    for (size_t i = record->in_kernel ? 0 : 1; i < walk.count; i++)
        *added++ = walk.frames[i].module ? walk.frames[i] : unmapped;
    builder->frames.count = (size_t)(added - builder->frames.items);
    return insert_python_frames(builder, record, thread);
}

static int collect(struct stack_builder *builder, const struct record *record,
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
        .time = record->time,
        .precise_pc = taken->precision && !record->in_kernel ? taken->ip : 0,
        .is_past_instruction = taken->precision > 1,
    };

    builder->frames.count = 0;
    builder->walk.count = builder->walk.joined_count = 0;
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
    else if (record->in_kernel && !address_space_count(input.space))
        sample->end = STACK_WHOLE; /* a kernel thread has no user part */
    else
        sample->end = STACK_NO_USER_STATE;
    return 0;
}

int stack_builder_collect(struct stack_builder *builder, const struct record *record,
                          struct sampled_thread *thread, struct sample *sample)
{
    int result = 0;

    if (record->sample.repeats_stack) {
        sample->end = builder->end;
        sample->methods = builder->methods;
    } else {
        result = collect(builder, record, thread, sample);
        builder->end = sample->end;
        builder->methods = sample->methods;
    }
    return result;
}

static uint32_t intern(struct stack_builder *builder, struct frame_run stack)
{
    return stack_cache_enter(&builder->cache, builder->catalog, builder->namer, builder->python,
                             stack);
}

int stack_builder_emit(struct stack_builder *builder, struct sample *sample,
                       const struct frame *frames, size_t count, struct error *error)
{
    struct frame_run stack = {frames, count};

    if (python_finish_stack(builder->python, sample, &stack, NULL))
        return error_no_memory(error);
    sample->stack = intern(builder, stack);
    return sample->stack == NO_ID ? error_no_memory(error)
                                  : builder->sink->add_sample(builder->sink, sample, error);
}

int stack_builder_emit_collected(struct stack_builder *builder, struct sample *sample,
                                 struct error *error)
{
    const struct unwind_result *walk = &builder->walk;
    struct frame_run stack = {builder->frames.items, builder->frames.count};

    if (!walk->joined_count)
        return stack_builder_emit(builder, sample, stack.frames, stack.count, error);

    size_t own_count = stack.count - walk->joined_count;
    if (python_finish_stack(builder->python, sample, &stack, &own_count))
        return error_no_memory(error);
    sample->stack = intern(builder, stack);

    struct pending_join join = {.sample = *sample,
                                .unseen_for = walk->evidence.unseen_for,
                                .own_frames = (uint32_t)own_count,
                                .own_end = builder->end_without_join,
                                .own_methods = (uint8_t)walk->own_methods};
    return sample->stack == NO_ID || pending_joins_add(&builder->pending, &join)
               ? error_no_memory(error)
               : 0;
}

void stack_builder_free(struct stack_builder *builder)
{
    pending_joins_free(&builder->pending);
    vec_free(&builder->frames);
    stack_cache_free(&builder->cache);
}
