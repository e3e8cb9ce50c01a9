#include "symbolize/unwind/join.h"

#include "internal/clock.h"
#include "internal/hash.h"
#include "symbolize/unwind/stack_base.h"

/* The return address and the callee-saved registers lie this close below a caller's sp. */
#define SAVED_REGISTER_BYTES 64
#define LONGEST_UNCONFIRMED (100 * NS_PER_MS)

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
    walk->vetted_frames = SIZE_MAX;

    bool is_whole = walk_resume(walk) == STACK_WHOLE || walk_is_at_stack_base(walk);
    walk->machine.stack_start = copied->machine.stack_start;
    return is_whole;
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

/*
 * A thread that has left its recursion and called a library overwrites only the outermost return
 * addresses. If the library then calls a pointer, it seems to have called what is left.
 */
static bool are_remains(struct walk *trial, size_t first, const struct walk *walk, size_t own)
{
    for (; first < trial->count && own < walk->count; first++, own++)
        if (!same_frame(&trial->frames[first], &walk->frames[own]))
            break;
    if (first == trial->count || own == walk->count)
        return false;

    struct site caller = walk_site_of(trial, first), callee = walk_site_of(walk, own - 1);
    return caller.module != callee.module && walk->frames[own].module == callee.module &&
           rule_cache_check_call(trial->rules, &caller, &callee) != CALL_CONFIRMED;
}

/* Walks through a reading with `trial`, whose frames go behind those of `walk` and spare them. */
static bool walk_behind(struct walk *trial, const struct walk *walk, const struct walk *copied,
                        const struct stack_reading *reading)
{
    *trial = *copied;
    trial->count = walk->count;
    return walk_push(trial, &copied->site, (struct activation){0}) &&
           walk_through(trial, copied, trial->count, reading);
}

/* For a reading that does not confirm `walk`: whether it leads from the copy to other callers. */
static bool shows_rival(const struct stack_reading *reading, const struct walk *walk,
                        const struct walk *copied)
{
    struct walk trial;

    if (walk_behind(&trial, walk, copied, reading))
        return !are_remains(&trial, walk->count + 1, walk, copied->count);
    return trial.count == STACK_MAX_FRAMES;
}

static bool is_confirmed_call(const struct walk *walk, size_t index)
{
    struct site caller = walk_site_of(walk, index), callee = walk_site_of(walk, index - 1);

    return index < walk->count &&
           rule_cache_check_call(walk->rules, &caller, &callee) == CALL_CONFIRMED;
}

static uint64_t hash_of_frames(const struct walk *walk, size_t first, size_t end)
{
    uint64_t hash = 0;

    for (size_t i = first; i < end && i < walk->count; i++)
        hash = hash_mix(hash, walk->frames[i].address);
    return hash;
}

/* Whether a library seems to call a frame that an earlier stack has under its own module's call. */
static bool is_known_as_remains(const struct walk *walk, size_t own,
                                const struct stack_history *history)
{
    for (size_t i = own; i < walk->count; i++)
        if (walk->frames[i].module != walk->frames[i - 1].module &&
            history_has_local_caller(history, walk, i - 1) && !is_confirmed_call(walk, i))
            return true;
    return false;
}

static bool enters_recursion_by_pointer(const struct walk *walk, size_t own)
{
    for (size_t i = own > 2 ? own : 2; i < walk->count; i++)
        if (walk->frames[i].module != walk->frames[i - 1].module &&
            same_frame(&walk->frames[i - 1], &walk->frames[i - 2]) && !is_confirmed_call(walk, i))
            return true;
    return false;
}

/* Takes the outer frames from the earlier reading, unless that holds only remains of them. */
static bool walk_through_either(struct walk *walk, const struct walk *copied,
                                const struct stack_history *history,
                                const struct stack_reading *before,
                                const struct stack_reading *after)
{
    size_t own = copied->count;

    if (walk_through(walk, copied, own, before) && !is_known_as_remains(walk, own, history)) {
        struct walk later;

        if (confirms(after, walk, own) || !walk_behind(&later, walk, copied, after) ||
            !are_remains(walk, own, &later, walk->count + 1))
            return true;
    }
    /* A thread's first reading has no other to expose it as remains. */
    return walk_through(walk, copied, own, after) &&
           (before->size || !enters_recursion_by_pointer(walk, own)) &&
           !is_known_as_remains(walk, own, history);
}

/* Finds outer frames: those of the last stack, unless a later reading contradicts them. */
static bool propose(struct walk *walk, const struct walk *copied,
                    const struct stack_history *history, const struct stack_reading *before,
                    const struct stack_reading *after, struct join_evidence *evidence)
{
    size_t own = copied->count;
    struct sightings seen = {0};

    if (history_join(history, walk, own)) {
        uint64_t hash = hash_of_frames(walk, own, walk->count);

        seen = history_sightings(history);
        if (!has_places(walk, own)) {
            if (!walk_through_either(walk, copied, history, before, after))
                return false;
            walk->seen =
                hash_of_frames(walk, own, walk->count) == hash ? seen : (struct sightings){0};
            return true;
        }
        walk->seen = seen;
        if (before->time <= seen.before || confirms(before, walk, own) ||
            !shows_rival(before, walk, copied))
            return true;
        evidence->change = (struct change_window){seen.before, before->time};
    }

    bool found = walk_through_either(walk, copied, history, before, after);
    walk->seen = (struct sightings){0};
    return found;
}

bool join_to_readings(struct walk *walk, const struct walk *copied,
                      const struct stack_history *history, struct join_evidence *evidence)
{
    const struct unwind_input *input = walk->input;
    size_t own = copied->count, chained = walk->count;
    uint64_t chain_hash = hash_of_frames(walk, own, chained);
    struct stack_reading before = {0}, after = {0};

    input->read_stack(input->reader,
                      own > 1 ? saved_registers_start(copied, first_matching_frame(copied))
                              : copied->machine.stack_start + copied->machine.stack_size,
                      &before, &after);
    if (!propose(walk, copied, history, &before, &after, evidence) ||
        hash_of_frames(walk, own, chained) != chain_hash)
        return false;

    struct sightings *seen = &walk->seen;
    bool held_before = confirms(&before, walk, own);
    bool held_after = confirms(&after, walk, own);
    if (held_before && before.time > seen->before)
        seen->before = before.time;
    if (!held_after && shows_rival(&after, walk, copied)) {
        evidence->change = (struct change_window){seen->before, after.time};
        return false;
    }
    /* A frame larger than the copy leaves no caller to compare, so more is asked of it. */
    if (own == 1 && !(held_before && held_after && is_confirmed_call(walk, 1)))
        return false;
    if (held_before || held_after)
        seen->in_reading = held_after ? after.time : before.time;
    evidence->unseen_for = held_after && seen->before ? after.time - seen->before : UINT64_MAX;
    walk->methods |= STACK_BY_JOINING;
    /* Both readings may have caught the thread between two dives. An earlier one then serves. */
    return held_before || held_after ||
           (seen->in_reading && seen->in_reading + LONGEST_UNCONFIRMED > input->time);
}
