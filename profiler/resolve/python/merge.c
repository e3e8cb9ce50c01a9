#include "profiler/resolve/python/merge.h"

/* The top bits of an address in a block. A frame has its code's id and its line below them. */
#define BLOCK_HEAD (UINT64_C(1) << 63)
#define BLOCK_FRAME (UINT64_C(1) << 62)
#define BLOCK_END_OF_RUN (UINT64_C(1) << 61)

/*
 * The head's flags. A native call links its first Python frame a little after it starts, and
 * unlinks it a little before it returns, so the innermost call may have no run.
 */
enum {
    INNERMOST_HAS_RUN = 1,
    INNERMOST_HAS_NO_RUN = 2, /* with neither, it is left to counting */
    PYTHON_IS_CUT = 4,
};

/* How deep the calls go that the interpreter makes in those moments. */
#define CALLEES_WITHOUT_RUN 1

static bool is_in_block(const struct python_merger *merger, const struct frame *frame)
{
    return frame->module == merger->unknown &&
           (frame->address & (BLOCK_HEAD | BLOCK_FRAME | BLOCK_END_OF_RUN));
}

static size_t next_call(const struct python_merger *merger, const struct frame *frames, size_t from,
                        size_t count)
{
    while (from < count && !python_interpreter_of(merger->interpreters, &frames[from]))
        from++;
    return from;
}

static bool has_known_extent(const struct unwind_result *walk, size_t frame)
{
    return walk->activations && frame + 1 < walk->count && walk->activations[frame].sp &&
           walk->activations[frame].sp < walk->activations[frame + 1].sp;
}

/* Each anchor must lie in the native frame whose turn it is. Returns the head's flags, or -1. */
static int check_anchors(const struct python_merger *merger, const struct python_reading *reading,
                         const struct unwind_result *walk)
{
    size_t call = next_call(merger, walk->frames, 0, walk->count);
    int flags = 0;

    for (size_t i = 0; i < reading->count; i++) {
        uint64_t anchor = reading->entries[i].value;

        if (reading->entries[i].flags != PYTHON_ENTRY_ENDS_RUN)
            continue;
        if (!flags && has_known_extent(walk, call)) {
            flags =
                anchor < walk->activations[call + 1].sp ? INNERMOST_HAS_RUN : INNERMOST_HAS_NO_RUN;
            if (flags == INNERMOST_HAS_NO_RUN)
                call = next_call(merger, walk->frames, call + 1, walk->count);
        }
        if (!has_known_extent(walk, call))
            break;
        if (anchor < walk->activations[call].sp || anchor >= walk->activations[call + 1].sp)
            return -1;
        call = next_call(merger, walk->frames, call + 1, walk->count);
    }
    return flags;
}

static void append(struct python_merger *merger, uint64_t address)
{
    merger->result.items[merger->result.count++] = (struct frame){merger->unknown, address};
}

int python_merge_pack(struct python_merger *merger, const struct python_reading *reading,
                      const struct unwind_result *walk)
{
    int flags =
        reading->status == PYTHON_WALK_INCONSISTENT ? -1 : check_anchors(merger, reading, walk);

    if (flags < 0)
        return PYTHON_MISMATCH;
    if (vec_reserve(&merger->result, 2 * reading->count + 1))
        return -ENOMEM;
    merger->result.count = 0;
    append(merger,
           BLOCK_HEAD | (unsigned)flags | (reading->status == PYTHON_WALK_CUT ? PYTHON_IS_CUT : 0));
    for (size_t i = 0; i < reading->count; i++) {
        const struct python_entry *entry = &reading->entries[i];

        if (entry->flags & PYTHON_ENTRY_IS_FRAME)
            append(merger, BLOCK_FRAME | entry->value << 32 | (uint32_t)entry->instruction);
        if (entry->flags & PYTHON_ENTRY_ENDS_RUN)
            append(merger, BLOCK_END_OF_RUN);
    }
    return PYTHON_MERGED;
}

/* The parts of a stack with a block. Its frames and ends of runs lie between `head` and `user`. */
struct packed_stack {
    const struct frame *frames;
    size_t head, user, count;
    unsigned flags;
    size_t runs, calls;
    bool has_every_call;
    bool is_one_run; /* the ends of runs are to be ignored */
};

/* A greenlet starts its Python frames afresh, on top of the native frames of its parent. */
static bool starts_greenlet(const struct frame *frame)
{
    return frame->module &&
           strncmp(module_name(frame->module), "_greenlet.", strlen("_greenlet.")) == 0;
}

static void count_runs_and_calls(const struct python_merger *merger, struct packed_stack *stack)
{
    for (stack->user = stack->head + 1;
         stack->user < stack->count && is_in_block(merger, &stack->frames[stack->user]);
         stack->user++)
        stack->runs += stack->frames[stack->user].address == BLOCK_END_OF_RUN;
    for (size_t i = stack->user; i < stack->count; i++) {
        if (stack->calls && stack->calls >= stack->runs && starts_greenlet(&stack->frames[i])) {
            stack->has_every_call = true;
            break;
        }
        stack->calls += python_interpreter_of(merger->interpreters, &stack->frames[i]) != NULL;
    }
}

/*
 * Settles whether the innermost call has a run, where no anchor told. Counting tells in a whole
 * stack. In a truncated one, a call that is deep in its callees has one. Otherwise nothing tells
 * which call ran which frame: the native stack then ends at that call, with all of them below it.
 */
static void judge_innermost_call(const struct python_merger *merger, struct packed_stack *stack)
{
    size_t call = next_call(merger, stack->frames, stack->user, stack->count);

    if (stack->flags & (INNERMOST_HAS_RUN | INNERMOST_HAS_NO_RUN))
        return;
    if (stack->has_every_call) {
        stack->flags |= stack->calls > stack->runs ? INNERMOST_HAS_NO_RUN : 0;
    } else if (call - stack->user <= CALLEES_WITHOUT_RUN && stack->runs) {
        stack->count = call < stack->count ? call + 1 : call;
        stack->calls = 0;
        stack->is_one_run = true;
    }
}

static bool counts_agree(const struct packed_stack *stack)
{
    size_t expected = stack->runs + ((stack->flags & INNERMOST_HAS_NO_RUN) != 0);

    if (stack->has_every_call)
        return stack->calls == expected;
    return stack->calls <= expected || (stack->flags & PYTHON_IS_CUT);
}

static void copy(struct python_merger *merger, const struct frame *frames, size_t from, size_t to)
{
    while (from < to)
        merger->result.items[merger->result.count++] = frames[from++];
}

/* Runs that are left over where the native stack is truncated go on outward by themselves. */
static void interleave(struct python_merger *merger, const struct packed_stack *stack)
{
    bool skips_one = stack->flags & INNERMOST_HAS_NO_RUN;
    const struct frame *frames = stack->frames;
    size_t native = stack->user, python = stack->head + 1;

    for (; python < stack->user; skips_one = false) {
        size_t call = next_call(merger, frames, native, stack->count);

        copy(merger, frames, native, call);
        for (; !skips_one && python < stack->user; python++) {
            if (frames[python].address != BLOCK_END_OF_RUN) {
                copy(merger, frames, python, python + 1);
            } else if (!stack->is_one_run) {
                python++;
                break;
            }
        }
        native = call < stack->count ? call + 1 : call;
        copy(merger, frames, call, native);
    }
    /* Beyond a cut, native calls would seem to run no Python. */
    if (!(stack->flags & PYTHON_IS_CUT))
        copy(merger, frames, native, stack->count);
}

int python_merge_spread(struct python_merger *merger, const struct frame *frames, size_t count,
                        enum stack_end *end)
{
    struct packed_stack stack = {.frames = frames, .count = count};

    while (stack.head < count && !is_in_block(merger, &frames[stack.head]))
        stack.head++;
    if (stack.head == count)
        return PYTHON_NO_BLOCK;
    if (vec_reserve(&merger->result, count))
        return -ENOMEM;
    stack.flags = (unsigned)frames[stack.head].address;
    stack.has_every_call = *end == STACK_WHOLE && !(stack.flags & PYTHON_IS_CUT);
    count_runs_and_calls(merger, &stack);
    merger->block_size = stack.user - stack.head;
    merger->result.count = 0;
    copy(merger, frames, 0, stack.head);

    judge_innermost_call(merger, &stack);
    if (!counts_agree(&stack)) {
        copy(merger, frames, stack.user, count);
        return PYTHON_MISMATCH;
    }
    interleave(merger, &stack);
    if (stack.flags & PYTHON_IS_CUT)
        *end = STACK_TOO_DEEP;
    return PYTHON_MERGED;
}

bool python_merge_decode(const struct python_merger *merger, const struct frame *frame,
                         uint32_t *code, uint32_t *line)
{
    *code = (uint32_t)((frame->address & ~BLOCK_FRAME) >> 32);
    *line = (uint32_t)frame->address;
    return is_in_block(merger, frame);
}
