#include "profiler/resolve/pending_joins.h"

#define WAIT NS_PER_SECOND

int pending_joins_add(struct pending_joins *pending, const struct pending_join *join)
{
    if (pending->passed > pending->queue.count / 2) {
        pending->queue.count -= pending->passed;
        memmove(pending->queue.items, pending->queue.items + pending->passed,
                pending->queue.count * sizeof(*join));
        pending->passed = 0;
    }
    return vec_push(&pending->queue, *join);
}

void pending_joins_review(struct pending_joins *pending, uint32_t thread,
                          const struct caller_changes *changes)
{
    for (size_t i = pending->passed; i < pending->queue.count; i++) {
        struct pending_join *join = &pending->queue.items[i];

        if (join->sample.thread == thread &&
            !caller_changes_allow(changes, changes->latest, join->unseen_for))
            join->is_refuted = true;
    }
}

/* The stack of the innermost `count` frames of `stack`. NO_ID when memory runs out. */
static uint32_t innermost_part(struct catalog *catalog, uint32_t stack, uint32_t count)
{
    uint32_t *locations = malloc(count * sizeof(*locations));
    uint32_t part = NO_ID;

    if (!locations)
        return NO_ID;
    for (uint32_t i = 0; i < count; i++) {
        locations[i] = catalog->stacks.items[stack].location;
        stack = catalog->stacks.items[stack].parent;
    }
    while (count-- && (part = catalog_stack(catalog, part, locations[count])) != NO_ID)
        ;
    free(locations);
    return part;
}

int pending_joins_expire(struct pending_joins *pending, uint64_t time, struct catalog *catalog,
                         struct sink *sink, struct error *error)
{
    int result = 0;

    while (result == 0 && pending->passed < pending->queue.count &&
           pending->queue.items[pending->passed].sample.time + WAIT < time) {
        struct pending_join *join = &pending->queue.items[pending->passed++];

        if (join->is_refuted) {
            join->sample.stack = innermost_part(catalog, join->sample.stack, join->own_frames);
            join->sample.end = join->own_end;
            join->sample.methods = join->own_methods;
        }
        result = join->sample.stack == NO_ID ? error_no_memory(error)
                                             : sink->add_sample(sink, &join->sample, error);
    }
    return result;
}

void pending_joins_free(struct pending_joins *pending)
{
    vec_free(&pending->queue);
}
