#include "symbolize/unwind/arm/function.h"

#include "symbolize/unwind/arm/search.h"

#define MOST_STEPS_BACK 2048
#define FARTHEST_BRANCH 128 /* in instructions */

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

/* Moves *head back to a conditional branch into [*head, last]. A plain one may be a tail call. */
static bool jump_back(struct arm_paths *paths, uint32_t last, uint32_t *head)
{
    const struct arm_span *code = paths->code;
    uint32_t at = *head;

    for (int i = 0; i < FARTHEST_BRANCH; i++) {
        struct arm_instruction branch;

        at = arm_previous_instruction(code, at);
        branch = arm_decode(code, at);
        if (branch.operation == ARM_BRANCH && branch.condition != ARM_ALWAYS &&
            branch.constant >= *head && branch.constant <= last &&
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

uint32_t arm_function_start(const struct arm_span *code, uint32_t address)
{
    struct arm_site site = site_of(code, address);
    struct arm_paths paths;
    uint32_t last;

    arm_paths_open(&paths, code);
    if (arm_search_from_pushes(&paths, site, NULL, &last) == ARM_NO_ARRIVAL)
        last = site.is_caller ? arm_previous_instruction(code, site.address) : site.address;

    /* What is left is a leaf, or what a function does before its prologue. */
    return arm_frameless_start(&paths, last) & ~1U;
}
