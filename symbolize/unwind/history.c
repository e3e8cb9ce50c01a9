#include "symbolize/unwind/history.h"

#define MAX_TOTAL_BYTES (16 << 20)
#define MAX_START_FRAMES 4
#define PROOFS_PER_CHANGE 4
#define AMBIGUITY_BITS 2048
#define PREFETCHED_FRAMES 24

struct remembered_frame {
    struct frame frame;
    struct activation activation;
};

struct stack_history {
    size_t count, capacity;
    unsigned methods;
    struct sightings seen;

    /*
     * Hashed (address, sp) pairs that different callers reached with the same registers. A join
     * passes through one only after PROOFS_PER_CHANGE whole stacks for each change of caller.
     */
    uint8_t ambiguous[AMBIGUITY_BITS / 8];
    uint64_t changes;
    uint64_t proofs; /* stacks through such a place, none of them joined, since the last change */
    bool passes_ambiguous_place;

    /* The last joined stack, set aside when one that was not joined took its place. Owned. */
    struct remembered_frame *joined;
    size_t joined_count;

    struct remembered_frame frames[]; /* outermost first, without the sampled one */
};

static size_t bytes_for(size_t capacity)
{
    return sizeof(struct stack_history) + capacity * sizeof(struct remembered_frame);
}

static bool same_call(const struct remembered_frame *old, const struct walk *walk, size_t index)
{
    return is_same_call(&old->frame, &old->activation, &walk->frames[index],
                        &walk->activations[index]);
}

static size_t place_of(const struct remembered_frame *frame)
{
    return (size_t)(hash_mix(frame->activation.sp, frame->frame.address) % AMBIGUITY_BITS);
}

static bool lacks_proofs(const struct stack_history *history)
{
    return history->proofs < history->changes * PROOFS_PER_CHANGE;
}

static bool is_ambiguous(const struct stack_history *history, const struct remembered_frame *frame)
{
    return lacks_proofs(history) && frame->activation.sp &&
           (history->ambiguous[place_of(frame) / 8] >> place_of(frame) % 8 & 1);
}

/* Where the old stack and the new one have parted, looks for calls that would match even so. */
static void note_ambiguity(struct stack_history *history, const struct walk *walk)
{
    size_t old = 0;
    size_t now = walk->count - 1;
    size_t run = 0;

    for (; old < history->count && now; old++, now--)
        if (!same_frame(&history->frames[old].frame, &walk->frames[now]))
            break;
    while (old < history->count && now && run < MATCHING_FRAMES) {
        uint64_t old_sp = history->frames[old].activation.sp;
        uint64_t new_sp = walk->activations[now].sp;

        run = same_call(&history->frames[old], walk, now) ? run + 1 : 0;
        /* Frames from the chain have no stack pointer. */
        if (!old_sp || (new_sp && old_sp >= new_sp))
            old++;
        if (!new_sp || (old_sp && new_sp >= old_sp))
            now--;
    }
    if (run == MATCHING_FRAMES) {
        size_t place = place_of(&history->frames[old - 1]);

        history->ambiguous[place / 8] |= 1U << place % 8;
        history->changes++;
        history->proofs = 0;
    }
}

bool history_is_ambiguous(const struct stack_history *history)
{
    return history && history->passes_ambiguous_place && lacks_proofs(history);
}

static bool passes_ambiguous_place(const struct stack_history *history)
{
    for (size_t at = 0; lacks_proofs(history) && at < history->count; at++)
        if (is_ambiguous(history, &history->frames[at]))
            return true;
    return false;
}

static struct stack_history *with_room(struct stack_history *history, size_t count,
                                       size_t *total_bytes)
{
    size_t old_bytes = history ? bytes_for(history->capacity) : 0;
    size_t capacity = count + count / 2;
    size_t new_total = *total_bytes - old_bytes + bytes_for(capacity);

    if (history && count <= history->capacity)
        return history;

    struct stack_history *grown =
        new_total <= MAX_TOTAL_BYTES ? realloc(history, bytes_for(capacity)) : NULL;
    if (!grown)
        return history;
    if (!old_bytes)
        memset(grown, 0, sizeof(*grown));
    grown->capacity = capacity;
    *total_bytes = new_total;
    return grown;
}

static void forget_joined(struct stack_history *history, size_t *total_bytes)
{
    *total_bytes -= history->joined_count * sizeof(*history->joined);
    free(history->joined);
    history->joined = NULL;
    history->joined_count = 0;
}

static void set_joined_aside(struct stack_history *history, size_t *total_bytes)
{
    size_t bytes = history->count * sizeof(*history->joined);

    forget_joined(history, total_bytes);
    if (!bytes || *total_bytes + bytes > MAX_TOTAL_BYTES)
        return;
    history->joined = malloc(bytes);
    if (!history->joined)
        return;
    memcpy(history->joined, history->frames, bytes);
    history->joined_count = history->count;
    *total_bytes += bytes;
}

void history_remember(struct stack_history **slot, const struct walk *walk, size_t *total_bytes)
{
    struct stack_history *history = *slot = with_room(*slot, walk->count - 1, total_bytes);

    if (!history)
        return;
    note_ambiguity(history, walk);
    if (history->methods & ~walk->methods & STACK_BY_JOINING)
        set_joined_aside(history, total_bytes);
    history->methods = walk->methods;
    history->seen = walk->seen;
    history->count = walk->count - 1 <= history->capacity ? walk->count - 1 : 0;
    for (size_t old = 0, now = walk->count - 1; old < history->count; old++, now--)
        history->frames[old] = (struct remembered_frame){walk->frames[now], walk->activations[now]};
    history->passes_ambiguous_place = passes_ambiguous_place(history);
    if (!(walk->methods & STACK_BY_JOINING) && history_is_ambiguous(history))
        history->proofs++;
}

void history_prefetch(const struct stack_history *history)
{
    if (history)
        prefetch_bytes(history->frames,
                       (history->count < PREFETCHED_FRAMES ? history->count : PREFETCHED_FRAMES) *
                           sizeof(*history->frames));
}

struct sightings history_sightings(const struct stack_history *history)
{
    return history->seen;
}

void history_free(struct stack_history *history, size_t *total_bytes)
{
    if (!history)
        return;
    forget_joined(history, total_bytes);
    *total_bytes -= bytes_for(history->capacity);
    free(history);
}

/* How many remembered frames lie above the walk's frame `outermost`; 0 if it cannot be joined. */
static size_t frames_above(const struct stack_history *history, const struct walk *walk,
                           size_t outermost)
{
    for (size_t at = 0; at + MATCHING_FRAMES <= history->count; at++) {
        size_t run = 0;

        if (is_ambiguous(history, &history->frames[at]))
            return 0;
        while (run < MATCHING_FRAMES &&
               same_call(&history->frames[at + run], walk, outermost - run) &&
               !is_ambiguous(history, &history->frames[at + run]))
            run++;
        if (run == MATCHING_FRAMES)
            return at;
    }
    return 0;
}

static void append(const struct stack_history *history, size_t count, struct walk *walk)
{
    while (count--) {
        walk->frames[walk->count] = history->frames[count].frame;
        walk->activations[walk->count++] = history->frames[count].activation;
    }
}

bool history_join(const struct stack_history *history, struct walk *walk, size_t copied)
{
    size_t above =
        history && copied > MATCHING_FRAMES ? frames_above(history, walk, copied - 1) : 0;
    size_t chained = walk->count - copied;

    if (!above || above < chained || copied + above > STACK_MAX_FRAMES)
        return false;
    /* Frames that came from a chain are taken only by a stack whose own chain vouches for it. */
    for (size_t at = 0; !chained && at < above; at++)
        if (!history->frames[at].activation.sp)
            return false;
    for (size_t i = 0; i < chained; i++)
        if (!same_frame(&walk->frames[copied + i], &history->frames[above - 1 - i].frame))
            return false;
    walk->count = copied;
    append(history, above, walk);
    walk->methods |= history->methods | STACK_BY_JOINING;
    return true;
}

bool history_chain_shows_change(const struct stack_history *history, const struct walk *walk,
                                size_t copied)
{
    if (!history || copied <= MATCHING_FRAMES)
        return false;

    size_t at = 0, run = 0;
    while (run < MATCHING_FRAMES) {
        if (at + MATCHING_FRAMES > history->count)
            return false;
        if (same_call(&history->frames[at + run], walk, copied - 1 - run)) {
            run++;
        } else {
            run = 0;
            at++;
        }
    }
    for (size_t now = copied; at-- && now < walk->count; now++)
        if (!same_frame(&history->frames[at].frame, &walk->frames[now]))
            return !history->frames[at].activation.sp || !walk->activations[now].sp;
    return false;
}

static bool has_local_caller(const struct remembered_frame *frames, size_t count,
                             const struct walk *walk, size_t index)
{
    for (size_t at = 1; at < count; at++)
        if (same_call(&frames[at], walk, index))
            return frames[at - 1].frame.module == frames[at].frame.module;
    return false;
}

bool history_has_local_caller(const struct stack_history *history, const struct walk *walk,
                              size_t index)
{
    return history && (has_local_caller(history->frames, history->count, walk, index) ||
                       has_local_caller(history->joined, history->joined_count, walk, index));
}

bool history_cannot_tell_callers(const struct walk *walk)
{
    if (walk->count <= MATCHING_FRAMES)
        return false;

    const struct activation *outermost = &walk->activations[walk->count - 1];
    for (const struct activation *call = outermost - MATCHING_FRAMES + 1; call < outermost; call++)
        for (size_t i = 0; i < ACTIVATION_REGISTERS; i++)
            if (call[0].registers[i] != call[1].registers[i] && call[0].registers[i] &&
                ((call[0].registers[i] | call[1].registers[i]) & REGISTER_HASH_POINTER))
                return false;
    return rule_cache_ask(walk->rules, &walk->site, SITE_HAS_SEVERAL_CALLERS);
}

void history_add_thread_start(const struct stack_history *history, struct walk *walk)
{
    if (!history || walk->count + MAX_START_FRAMES > STACK_MAX_FRAMES)
        return;
    for (size_t at = 0; at < history->count && at <= MAX_START_FRAMES; at++)
        if (same_frame(&history->frames[at].frame, &walk->frames[walk->count - 1])) {
            append(history, at, walk);
            return;
        }
}
