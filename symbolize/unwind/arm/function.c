#include "symbolize/unwind/arm/function.h"

#define MOST_STEPS_BACK 2048
#define FARTHEST_FRAMELESS_PATH 2048 /* bytes after a push */
#define FARTHEST_BRANCH 160          /* in halfwords of Thumb, or words of ARM */

static struct arm_site site_of(const struct arm_span *code, uint32_t address)
{
    uint32_t next = address + 1;

    if (!(address & 1))
        return (struct arm_site){address | (arm_instruction_set_evidence(code, address) <= 0),
                                 false};
    if (arm_follows_call(code, next) &&
        (!arm_follows_call(code, next | 1) ||
         arm_instruction_set_evidence(code, next - 4) >= ARM_CLEAR_EVIDENCE))
        return (struct arm_site){next, true};
    return (struct arm_site){next | 1, true};
}

static bool is_data(struct arm_paths *paths, uint32_t address, unsigned size)
{
    const uint32_t lld_filler = 0xd4d4;
    uint32_t bytes = arm_span_read(paths->code, address & ~1U, size);

    return !bytes || (bytes & 0xffff) == lld_filler ||
           arm_literals_follow(&paths->literals, paths->code, address & ~2U);
}

/* Moves *head back by one instruction, if that one has no frame and runs on into it. */
static bool step_back(struct arm_paths *paths, uint32_t *head)
{
    const struct arm_span *code = paths->code;
    uint32_t at = arm_previous_instruction(code, *head);
    struct arm_instruction before = arm_decode(code, at);

    if (before.operation == ARM_TRAP || before.operation == ARM_CALL ||
        (arm_ends_flow(&before) && !arm_is_in_it_block(code, at)) ||
        is_data(paths, at, before.size) ||
        (!(at & 1) && arm_instruction_set_evidence(code, at) <= 0))
        return false;
    *head = at;
    return true;
}

/* A quick test that passes every conditional branch, to spare most of the decoding. */
static bool may_branch(const struct arm_span *code, uint32_t address)
{
    uint32_t first = arm_span_read(code, address & ~1U, 2);

    if (!(address & 1))
        return true;
    if (first >> 10 == 0x3c)
        return (arm_span_read(code, address + 1, 2) & 0xd000) == 0x8000;
    return (first & 0xf080) == 0xd000 || (first & 0xf500) == 0xb100;
}

/* Moves *head back to a conditional branch into [*head, last]. A plain one may be a tail call. */
static bool jump_back(struct arm_paths *paths, uint32_t last, uint32_t *head)
{
    const struct arm_span *code = paths->code;
    uint32_t unit = *head & 1 ? 2 : 4;

    for (uint32_t at = *head - unit; *head - at <= FARTHEST_BRANCH * unit; at -= unit) {
        struct arm_instruction branch;

        if (!may_branch(code, at))
            continue;
        branch = arm_decode(code, at);
        if (branch.operation == ARM_BRANCH && branch.condition != ARM_ALWAYS &&
            branch.constant >= *head && branch.constant <= last &&
            (unit == 4 || arm_starts_thumb_instruction(code, at)) &&
            (arm_instruction_set_evidence(code, at & ~1U) <= 0) == (at & 1) &&
            !is_data(paths, at, branch.size)) {
            *head = at;
            return true;
        }
    }
    return false;
}

static uint32_t past_padding(const struct arm_span *code, uint32_t head, uint32_t last)
{
    for (;;) {
        struct arm_instruction instruction = arm_decode(code, head);

        if (head >= last || instruction.operation != ARM_NOTHING)
            return head;
        head += instruction.size;
    }
}

uint32_t arm_frameless_start(struct arm_paths *paths, uint32_t address)
{
    uint32_t head = address;

    for (int i = 0; i < MOST_STEPS_BACK; i++)
        if (!step_back(paths, &head) && !jump_back(paths, address, &head))
            break;
    return past_padding(paths->code, head, address);
}

/*
 * A function is all in one piece, so one that returns by a saved lr begins at the nearest push. For
 * any other site, a path must lead to it from a push. Returns the push, or 0.
 */
static uint32_t find_push(struct arm_search *search, struct arm_site site)
{
    uint32_t push = arm_nearest_push(&search->paths, site.address);
    struct arm_exit_path path = arm_search_to_return(&search->paths, site, ARM_SKIM);

    if (!push || path.exit < ARM_EXIT_BY_PROLOGUE)
        return arm_search_from_pushes(search, site, NULL, &push) ? push : 0;
    if (path.frame.caller[ARM_PC].kind == ARM_ON_STACK)
        return push;
    return site.address - push <= FARTHEST_FRAMELESS_PATH &&
                   arm_search_from_prologue(search, (struct arm_entry){.address = push}, site,
                                            NULL) == ARM_ARRIVES
               ? push
               : 0;
}

uint32_t arm_function_start(struct arm_search *search, const struct arm_span *code,
                            uint32_t address)
{
    struct arm_site site;
    uint32_t push;

    if (address > search->last_function.push && address <= search->last_function.site)
        return search->last_function.start;
    site = site_of(code, address);
    search->paths.code = code;
    push = find_push(search, site);
    if (!push) {
        address = site.is_caller ? arm_previous_instruction(code, site.address) : site.address;
        return arm_frameless_start(&search->paths, address) & ~1U;
    }
    search->last_function.push = push;
    search->last_function.site = address;
    return search->last_function.start = arm_frameless_start(&search->paths, push) & ~1U;
}
