#include "symbolize/unwind/fragment.h"

#include "internal/hash.h"
#include "symbolize/unwind/history.h"

/* Callers are counted from the outermost, and leave out the sampled frame. */
static size_t index_of(const struct unwind_result *walk, size_t caller)
{
    return walk->count - 1 - caller;
}

static bool same_call(const struct fragment *fragment, size_t call,
                      const struct unwind_result *walk, size_t caller)
{
    if (call >= fragment->calls.count || caller + 1 >= walk->count)
        return false;

    const struct fragment_call *old = &fragment->calls.items[call];
    size_t index = index_of(walk, caller);
    return is_same_call(&fragment->nodes.items[old->node].frame, &old->activation,
                        &walk->frames[index], &walk->activations[index]);
}

static bool overlaps_at(const struct fragment *fragment, size_t call,
                        const struct unwind_result *walk, size_t caller)
{
    for (size_t i = 0; i < MATCHING_FRAMES; i++)
        if (!same_call(fragment, call + i, walk, caller + i))
            return false;
    return true;
}

static uint32_t add_node(struct fragment *fragment, struct frame frame, uint32_t parent)
{
    return vec_push(&fragment->nodes, (struct fragment_node){frame, parent})
               ? NO_ID
               : (uint32_t)fragment->nodes.count - 1;
}

static uint32_t innermost_caller(const struct fragment *fragment)
{
    return fragment->calls.count ? fragment->calls.items[fragment->calls.count - 1].node : NO_ID;
}

static int add_call(struct fragment *fragment, const struct unwind_result *walk, size_t caller)
{
    size_t index = index_of(walk, caller);
    uint32_t node = add_node(fragment, walk->frames[index], innermost_caller(fragment));

    return node == NO_ID
               ? -ENOMEM
               : vec_push(&fragment->calls, (struct fragment_call){walk->activations[index], node});
}

/* The stack's caller `caller` is the fragment's call `call`. From there inward, it takes over. */
static int follow_inward(struct fragment *fragment, size_t call, const struct unwind_result *walk,
                         size_t caller)
{
    for (; same_call(fragment, call, walk, caller); caller++)
        call++;
    fragment->calls.count = call;
    for (; caller + 1 < walk->count; caller++)
        if (add_call(fragment, walk, caller))
            return -ENOMEM;
    return 1;
}

/* Puts the stack's first `count` callers above the root. */
static int grow_outward(struct fragment *fragment, const struct unwind_result *walk, size_t count)
{
    size_t old_count = fragment->calls.count;

    /* With room reserved, nothing below can fail. */
    if (vec_reserve(&fragment->calls, old_count + count) ||
        vec_reserve(&fragment->nodes, fragment->nodes.count + count))
        return -ENOMEM;

    struct fragment_call *calls = fragment->calls.items;
    memmove(calls + count, calls, old_count * sizeof(*calls));
    fragment->calls.count = 0;
    for (size_t caller = 0; caller < count; caller++)
        add_call(fragment, walk, caller);
    fragment->nodes.items[calls[count].node].parent = innermost_caller(fragment);
    fragment->calls.count += old_count;
    return 0;
}

bool fragment_can_use(const struct unwind_result *walk)
{
    /* Frames that the kernel's chain added cannot be matched. */
    return walk->end == STACK_WHOLE ||
           (walk->end == STACK_COPY_EXHAUSTED && !walk->is_ambiguous &&
            walk->count > MATCHING_FRAMES && walk->activations[walk->count - 1].sp);
}

int fragment_absorb(struct fragment *fragment, const struct unwind_result *walk)
{
    if (!fragment->calls.count)
        return follow_inward(fragment, 0, walk, 0);
    if (walk->is_ambiguous || fragment->calls.count + walk->count > STACK_MAX_FRAMES)
        return 0;
    for (size_t caller = 0; caller < walk->count; caller++)
        if (overlaps_at(fragment, 0, walk, caller))
            return grow_outward(fragment, walk, caller) ? -ENOMEM
                                                        : follow_inward(fragment, 0, walk, 0);
    for (size_t call = 1; walk->end != STACK_WHOLE && call < fragment->calls.count; call++)
        if (overlaps_at(fragment, call, walk, 0))
            return follow_inward(fragment, call, walk, 0);
    return 0;
}

uint32_t fragment_add_leaf(struct fragment *fragment, const struct frame *frames, size_t count)
{
    uint32_t node = innermost_caller(fragment);

    while (count-- && node != NO_ID)
        node = add_node(fragment, frames[count], node);
    return node;
}

void fragment_free(struct fragment *fragment)
{
    vec_free(&fragment->nodes);
    vec_free(&fragment->calls);
}
