#include "symbolize/unwind/join.h"

#include "internal/hash.h"

/* The return address and the callee-saved registers lie this close below a caller's sp. */
#define SAVED_REGISTER_BYTES 64

static size_t first_matching_frame(const struct walk *copied)
{
    return copied->count > MATCHING_FRAMES ? copied->count - MATCHING_FRAMES : 1;
}

static uint64_t saved_registers_start(const struct walk *copied, size_t frame)
{
    uint64_t start = copied->activations[frame].sp - SAVED_REGISTER_BYTES;

    return start > copied->machine.stack_start ? start : copied->machine.stack_start;
}

static const uint8_t *bytes_at(const uint8_t *bytes, size_t size, uint64_t offset, uint64_t length)
{
    struct cursor cursor = cursor_over(bytes, size);

    cursor_take(&cursor, offset);
    return cursor_take(&cursor, length);
}

/* Whether the reading shows the copy's outermost calls, with the same saved registers. */
static bool overlaps(const struct walk *copied, const struct stack_reading *reading)
{
    const struct machine *copy = &copied->machine;

    for (size_t i = first_matching_frame(copied); i < copied->count; i++) {
        uint64_t start = saved_registers_start(copied, i);
        uint64_t length = copied->activations[i].sp - start;
        const uint8_t *ours =
            bytes_at(copy->stack, copy->stack_size, start - copy->stack_start, length);
        const uint8_t *read =
            bytes_at(reading->bytes, reading->size, start - reading->start, length);

        if (!ours || !read || memcmp(ours, read, (size_t)length) != 0)
            return false;
    }
    return reading->size;
}

/*
 * Goes on from the copy through the reading, adding frames from `position`. A reading also holds
 * the remains of calls that have returned, so each caller is vetted.
 */
static bool walk_through(struct walk *walk, const struct walk *copied, size_t position,
                         const struct stack_reading *reading)
{
    if (!overlaps(copied, reading))
        return false;
    *walk = *copied;
    walk->count = position;
    walk->machine.stack = reading->bytes;
    walk->machine.stack_start = reading->start;
    walk->machine.stack_size = reading->size;
    walk->vets_every_caller = true;

    enum stack_end end = walk_resume(walk);
    walk->machine.stack_start = copied->machine.stack_start;
    return end == STACK_WHOLE;
}

/* Frames that came from a chain have no known place in memory, so no reading can confirm them. */
static bool has_places(const struct walk *walk, size_t first)
{
    while (first < walk->count && walk->activations[first].sp)
        first++;
    return first == walk->count;
}

/* Whether the reading covers some of the joined frames, and holds their return addresses. */
static bool confirms(const struct stack_reading *reading, const struct walk *walk, size_t first)
{
    const struct machine memory = {
        .stack = reading->bytes, .stack_start = reading->start, .stack_size = reading->size};
    bool has_any = false;

    for (size_t i = first; i < walk->count; i++) {
        const struct activation *call = &walk->activations[i];
        uint64_t word;

        if (!call->return_slot || call->return_slot < reading->start)
            continue;
        if (machine_load(&memory, call->return_slot, walk->machine.word_size, &word) ||
            word != call->return_address)
            return false;
        has_any = true;
    }
    return has_any;
}

/* For a reading that does not confirm `walk`: whether it leads from the copy to other callers. */
static bool shows_rival(const struct stack_reading *reading, const struct walk *walk,
                        const struct walk *copied)
{
    struct walk trial = *copied;

    /* The trial's frames go behind those of the walk, which stay as they are. */
    trial.count = walk->count;
    return walk_push(&trial, &copied->site, (struct activation){0}) &&
           (walk_through(&trial, copied, trial.count, reading) || trial.count == STACK_MAX_FRAMES);
}

static uint64_t hash_of_frames(const struct walk *walk, size_t first, size_t end)
{
    uint64_t hash = 0;

    for (size_t i = first; i < end && i < walk->count; i++)
        hash = hash_mix(hash, walk->frames[i].address);
    return hash;
}

bool join_to_readings(struct walk *walk, const struct walk *copied,
                      const struct stack_history *history, struct join_evidence *evidence)
{
    const struct unwind_input *input = walk->input;
    size_t own = copied->count, chained = walk->count;
    uint64_t chain_hash = hash_of_frames(walk, own, chained);
    struct stack_reading before = {0}, after = {0};

    if (own < 2)
        return false;
    input->read_stack(input->reader, saved_registers_start(copied, first_matching_frame(copied)),
                      &before, &after);

    /* The last stack usually has the answer, unless a later reading contradicts it. */
    bool found = history_join(history, walk, own) && has_places(walk, own);
    uint64_t seen_at = found ? history_seen_at(history) : 0;
    bool held_before = found && confirms(&before, walk, own);
    if (found && !held_before && before.time > seen_at) {
        if (shows_rival(&before, walk, copied))
            evidence->change = (struct time_range){seen_at, before.time};
        found = false;
        seen_at = 0;
    }
    if (!found)
        found = held_before = walk_through(walk, copied, own, &before);
    if (!found && !walk_through(walk, copied, own, &after))
        return false;
    if (held_before && before.time > seen_at)
        seen_at = before.time;

    bool held_after = confirms(&after, walk, own);
    if (!held_after && shows_rival(&after, walk, copied)) {
        evidence->change = (struct time_range){seen_at, after.time};
        return false;
    }
    evidence->unseen_for = held_after && seen_at ? after.time - seen_at : UINT64_MAX;
    walk->seen_at = seen_at;
    walk->methods |= STACK_BY_JOINING;
    return (held_before || held_after) && hash_of_frames(walk, own, chained) == chain_hash;
}
