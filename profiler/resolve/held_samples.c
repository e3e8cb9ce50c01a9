#include "profiler/resolve/held_samples.h"

#include "internal/clock.h"

/* For each thread: about 3 MB, and that only under very deep recursion. */
#define MAX_NODES 100000
#define MAX_SAMPLES 8192
#define MAX_WAIT (3000 * NS_PER_MS)

void held_samples_init(struct held_samples *held, struct stack_builder *builder)
{
    *held = (struct held_samples){.builder = builder};
}

static int emit_held(struct held_samples *held, const struct fragment *fragment,
                     struct held_sample *waiting, struct error *error)
{
    held->frames.count = 0;
    for (uint32_t node = waiting->leaf; node != NO_ID; node = fragment->nodes.items[node].parent)
        if (vec_push(&held->frames, fragment->nodes.items[node].frame))
            return error_no_memory(error);
    if (held->frames.count > waiting->frames)
        waiting->sample.methods |= STACK_BY_JOINING | STACK_JOIN_UNCONFIRMED;
    return stack_builder_emit(held->builder, &waiting->sample, held->frames.items,
                              held->frames.count, error);
}

static void empty(struct held_thread *thread)
{
    fragment_free(&thread->fragment);
    vec_free(&thread->samples);
}

/* `whole` is the stack that completed the fragment, or NULL. */
static int release(struct held_samples *held, struct held_thread *thread,
                   const struct unwind_result *whole, struct error *error)
{
    int result = 0;

    vec_for_each(waiting, &thread->samples) {
        if (whole) {
            waiting->sample.end = STACK_WHOLE;
            waiting->sample.methods |= whole->methods;
        }
        if (result == 0)
            result = emit_held(held, &thread->fragment, waiting, error);
    }
    empty(thread);
    held->busy_count--;
    return result;
}

/* The thread's own slot, or else a free one, or else NULL. */
static struct held_thread *slot_for(struct held_samples *held, uint32_t thread)
{
    struct held_thread *unused = NULL;

    for (struct held_thread *slot = held->threads; slot < held->threads + HELD_THREADS; slot++) {
        if (!slot->samples.count)
            unused = slot;
        else if (slot->samples.items[0].sample.thread == thread)
            return slot;
    }
    return unused;
}

/* The fragment has just taken in the sample's callers. */
static int hold(struct held_samples *held, struct held_thread *thread, const struct sample *sample,
                struct error *error)
{
    const struct stack_builder *builder = held->builder;
    size_t inner_count = builder->frames.count - (builder->walk.count - 1);
    struct held_sample waiting = {
        .sample = *sample,
        .leaf = fragment_add_leaf(&thread->fragment, builder->frames.items, inner_count),
        .frames = (uint32_t)builder->frames.count};

    if (waiting.leaf == NO_ID || vec_push(&thread->samples, waiting))
        return error_no_memory(error);
    held->busy_count += thread->samples.count == 1;
    if (thread->samples.count < MAX_SAMPLES && thread->fragment.nodes.count < MAX_NODES)
        return 0;
    return release(held, thread, NULL, error);
}

int held_samples_pass(struct held_samples *held, struct sample *sample, struct error *error)
{
    struct stack_builder *builder = held->builder;
    const struct unwind_result *walk = &builder->walk;
    bool is_whole = walk->end == STACK_WHOLE;
    bool matters =
        !builder->live && walk->count && fragment_can_use(walk) && (held->busy_count || !is_whole);
    struct held_thread *thread = matters ? slot_for(held, sample->thread) : NULL;
    int overlaps = 0;
    int result = 0;

    if (thread && thread->samples.count) {
        overlaps = fragment_absorb(&thread->fragment, walk);
        if (overlaps < 0)
            return error_no_memory(error);
        if (!overlaps || is_whole)
            result = release(held, thread, overlaps ? walk : NULL, error);
        if (result < 0)
            return result;
    }
    if (!thread || is_whole)
        return stack_builder_emit_collected(builder, sample, error);
    if (!overlaps && fragment_absorb(&thread->fragment, walk) < 0)
        return error_no_memory(error);
    return hold(held, thread, sample, error);
}

static int expire_joins(struct stack_builder *builder, uint64_t time, struct error *error)
{
    return pending_joins_expire(&builder->pending, time, builder->catalog, builder->sink, error);
}

int held_samples_release_stacks(struct held_samples *held, struct error *error)
{
    return expire_joins(held->builder, UINT64_MAX, error);
}

bool held_samples_are_none(const struct held_samples *held)
{
    return !held->busy_count && held->builder->pending.passed == held->builder->pending.queue.count;
}

int held_samples_expire(struct held_samples *held, uint64_t time, struct error *error)
{
    int result = expire_joins(held->builder, time, error);

    for (size_t i = 0; held->busy_count && i < HELD_THREADS && result == 0; i++) {
        struct held_thread *thread = &held->threads[i];

        if (thread->samples.count && thread->samples.items[0].sample.time + MAX_WAIT < time)
            result = release(held, thread, NULL, error);
    }
    return result;
}

void held_samples_free(struct held_samples *held)
{
    for (size_t i = 0; i < HELD_THREADS; i++)
        empty(&held->threads[i]);
    vec_free(&held->frames);
}
