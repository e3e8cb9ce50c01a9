#include "symbolize/unwind/arm/analysis.h"

#include <limits.h>
#include <stdlib.h>

#include "symbolize/unwind/arm/function.h"

#define FARTHEST_CHANGE_OF_SP 8
#define FARTHEST_SWITCH_OF_STACKS 32

enum certainty {
    NOT_FOUND,
    INFERRED,
    TRACED /* a path joins the site to a return or a prologue */
};

struct arm_question arm_question(struct arm_search *search, struct arm_span code,
                                 struct arm_site site, struct arm_entry function)
{
    struct arm_question question = {search, code, site, function, INT_MAX};
    int evidence;

    if (site.is_caller)
        return question;
    question.site.address &= ~1U;
    if (function.end) {
        question.site.address |= function.address & 1;
        return question;
    }
    evidence = arm_instruction_set_evidence(&code, question.site.address);
    question.site.address |= evidence <= 0;
    question.set_evidence = abs(evidence);
    return question;
}

/* Assembly that ends by switching stacks may save nothing, so no push marks its start. */
static enum arm_arrival search_from_above(struct arm_search *search, struct arm_entry function,
                                          struct arm_site site, bool switches_stack,
                                          struct arm_frame *frame)
{
    struct arm_paths *paths = &search->paths;
    uint32_t head = site.address;
    enum arm_arrival arrival;

    function.ends_in_switch = switches_stack && !site.is_caller;
    if (function.end)
        return arm_search_from_prologue(search, function, site, frame);
    arrival = arm_search_from_pushes(search, site, frame, &head);
    /* Thumb code that is read as ARM often seems to load sp. */
    if (!function.ends_in_switch ||
        (!(head & 1) && arm_instruction_set_evidence(paths->code, head) < ARM_CLEAR_EVIDENCE))
        return arrival;
    function.address = arm_frameless_start(paths, arrival == ARM_ARRIVES ? head : site.address);
    if (arm_follows_call(paths->code, function.address))
        return arrival;
    return arm_search_from_prologue(search, function, site, frame);
}

/* Padding before a literal pool never runs. What aligns a loop does, and code runs on into it. */
static bool is_padding(struct arm_paths *paths, uint32_t address)
{
    const int longest = 4;
    struct arm_instruction before = arm_decode(paths->code, address);

    if (before.operation != ARM_NOTHING ||
        !arm_literals_follow(&paths->literals, paths->code, address))
        return false;
    for (int i = 0; i < longest && before.operation == ARM_NOTHING; i++) {
        address = arm_previous_instruction(paths->code, address);
        before = arm_decode(paths->code, address);
    }
    return before.operation == ARM_CALL || before.operation == ARM_TRAP || arm_ends_flow(&before);
}

static enum certainty derive_in_set(const struct arm_question *question, struct arm_site site,
                                    struct arm_exit_path *path)
{
    struct arm_paths *paths = &question->search->paths;
    struct arm_frame frame;
    enum arm_arrival arrival;

    paths->code = &question->code;
    if (!site.is_caller && is_padding(paths, site.address))
        return NOT_FOUND;
    *path = arm_search_to_return(paths, site, ARM_SKIM);
    if (path->exit != ARM_EXIT_BY_RETURN && (path->loses_sp || path->loses_registers))
        *path = arm_search_to_return(paths, site, ARM_EVERY_INSTRUCTION);
    if (path->exit >= ARM_EXIT_BY_PROLOGUE)
        return path->exit == ARM_EXIT_BY_RETURN ? TRACED : INFERRED;
    if (path->loses_sp) {
        struct arm_exit_path again = arm_search_to_return(paths, site, ARM_CALLS_KEEP_SCRATCH);

        if (again.exit == ARM_EXIT_BY_RETURN) {
            *path = again;
            return TRACED;
        }
    }
    arrival = search_from_above(question->search, question->function, site, path->loses_sp, &frame);
    if (arrival == ARM_NO_ARRIVAL ||
        (arrival == ARM_MAY_ARRIVE && path->exit == ARM_EXIT_OF_HELPER))
        return path->exit == ARM_EXIT_OF_HELPER ? TRACED
               : path->exit == ARM_NO_EXIT      ? NOT_FOUND
                                                : INFERRED;
    *path = (struct arm_exit_path){.frame = frame};
    return arrival == ARM_ARRIVES ? TRACED : INFERRED;
}

/* Sets *site to the site in the instruction set that gave the answer. */
static bool derive(const struct arm_question *question, struct arm_site *site,
                   struct arm_exit_path *path)
{
    struct arm_site other_site = {question->site.address ^ 1, false};
    enum certainty certainty;
    struct arm_exit_path other;

    *site = question->site;
    path->meets_moving_loop = false;
    certainty = derive_in_set(question, *site, path);
    if (certainty == TRACED || question->set_evidence == INT_MAX || (site->address & 2) ||
        path->meets_moving_loop ||
        (certainty == INFERRED && question->set_evidence >= ARM_CLEAR_EVIDENCE))
        return certainty != NOT_FOUND;

    /* Bytes read in the wrong set seldom make a path that joins up. */
    if (derive_in_set(question, other_site, &other) != TRACED)
        return certainty == INFERRED;
    *path = other;
    *site = other_site;
    return true;
}

/*
 * Whether sp has just been set to another stack's, as in longjmp and in a switch of fibers. The
 * code after that looks like an epilogue, but returns for another function. A real epilogue takes
 * sp from its own frame or from a frame pointer, and pops what the prologue saved.
 */
static bool follows_switch_of_stacks(const struct arm_span *code, uint32_t address,
                                     const struct arm_frame *frame)
{
    bool pops = frame->caller[4].kind == ARM_ON_STACK || frame->cfa_offset > 4;

    for (int i = 0; i < FARTHEST_SWITCH_OF_STACKS; i++) {
        struct arm_instruction before;

        address = arm_previous_instruction(code, address);
        before = arm_decode(code, address);
        if (arm_ends_flow(&before) || before.operation == ARM_CALL || arm_is_push(&before) ||
            !arm_span_read(code, address & ~1U, before.size))
            return false;
        if (!(arm_registers_written(&before) & ARM_BIT(ARM_SP)))
            continue;
        pops |= before.operation == ARM_LOAD && before.rn == ARM_SP;
        if (before.rn == ARM_SP)
            continue;
        if (before.condition != ARM_ALWAYS || before.rn == ARM_FP || before.rn == ARM_THUMB_FP ||
            (!(address & 1) && arm_instruction_set_evidence(code, address) < ARM_CLEAR_EVIDENCE))
            return false;
        return before.operation == ARM_LOAD ||
               (before.operation == ARM_ADD_CONSTANT && (before.rn <= 1 || !pops));
    }
    return false;
}

enum arm_answer arm_derive_frame(const struct arm_question *question, struct arm_frame *frame)
{
    struct arm_exit_path path;
    struct arm_site site;

    if (!derive(question, &site, &path))
        return path.meets_moving_loop ? ARM_FRAME_VARIES : ARM_DECLINED;
    if (!site.is_caller && path.exit != ARM_NO_EXIT && path.frame.cfa_register == ARM_SP &&
        !path.frame.is_indirect &&
        follows_switch_of_stacks(&question->code, site.address, &path.frame))
        return ARM_OTHER_STACK;
    *frame = path.frame;
    return ARM_FROM_INSTRUCTIONS;
}

enum arm_answer arm_derive_in_other_set(const struct arm_question *question,
                                        struct arm_frame *frame)
{
    struct arm_site site = {question->site.address ^ 1, false};
    struct arm_exit_path path;

    if (question->set_evidence == INT_MAX || (site.address & 2))
        return ARM_DECLINED;
    if (derive_in_set(question, site, &path) != TRACED ||
        follows_switch_of_stacks(&question->code, site.address, &path.frame))
        return ARM_DECLINED;
    *frame = path.frame;
    return ARM_FROM_INSTRUCTIONS;
}

enum arm_answer arm_derive_if_skipped(const struct arm_question *question, struct arm_frame *frame)
{
    struct arm_question earlier = *question;

    earlier.set_evidence = INT_MAX;
    for (int i = 0; !question->site.is_caller && i < FARTHEST_CHANGE_OF_SP; i++) {
        uint32_t at = earlier.site.address =
            arm_previous_instruction(&question->code, earlier.site.address);
        struct arm_instruction before = arm_decode(&question->code, at);

        if (before.operation == ARM_BRANCH || before.operation == ARM_CALL)
            break;
        if (!(arm_registers_written(&before) & ARM_BIT(ARM_SP)))
            continue;
        if (before.condition == ARM_ALWAYS && !arm_is_in_it_block(&question->code, at))
            break;
        return arm_derive_frame(&earlier, frame);
    }
    return ARM_DECLINED;
}

bool arm_register_above_sp(const struct arm_question *question, unsigned number, int32_t *distance)
{
    struct arm_search *search = question->search;
    const struct arm_value *registers = search->arrived.registers;
    struct arm_frame frame;

    search->paths.code = &question->code;
    if (number >= ARM_SP ||
        search_from_above(search, question->function, question->site, false, &frame) !=
            ARM_ARRIVES ||
        !search->arrived_with_fixed_frame || registers[number].kind != ARM_RELATIVE ||
        registers[number].base != ARM_SP)
        return false;
    *distance = arm_distance(registers[number], registers[ARM_SP]);
    return true;
}

/* Looks back for the start of an epilogue, or of a prologue that goes on with plain stores. */
bool arm_frame_is_changing(const struct arm_question *question)
{
    struct arm_site site = question->site;

    if (site.is_caller)
        return false;
    for (int i = 0; i < FARTHEST_CHANGE_OF_SP; i++) {
        struct arm_instruction before;

        site.address = arm_previous_instruction(&question->code, site.address);
        before = arm_decode(&question->code, site.address);
        if (arm_ends_flow(&before) || before.operation == ARM_CALL)
            return false;
        if (arm_is_push(&before))
            return -before.step > 4 * __builtin_popcount(before.list);
        if (arm_registers_written(&before) & ARM_BIT(ARM_SP))
            return before.operation == ARM_ADD_CONSTANT
                       ? before.rn != ARM_SP || (int32_t)before.constant > 0
                       : before.operation != ARM_STORE && before.operation != ARM_SUBTRACT_REGISTER;
    }
    return false;
}

/* Whether the instructions show the function's whole frame in place, as the tables describe it. */
static bool confirms(const struct arm_question *question, const struct arm_exit_path *path,
                     const struct arm_frame *body)
{
    const struct arm_frame *derived = &path->frame;

    for (unsigned number = 0; number < ARM_REGISTER_COUNT; number++) {
        struct arm_place place = derived->caller[number];

        if ((ARM_BIT(number) & (ARM_CALLEE_SAVED | ARM_BIT(ARM_PC))) && place.kind != ARM_LOST &&
            (place.kind != body->caller[number].kind || place.where != body->caller[number].where))
            return false;
    }
    if (derived->is_indirect)
        return body->cfa_register != ARM_SP;
    if (derived->cfa_register == body->cfa_register)
        return derived->cfa_offset == body->cfa_offset;
    /* A frame pointer may be there although the epilogue does not use it. */
    return derived->cfa_register == ARM_SP && path->exit == ARM_EXIT_BY_RETURN &&
           !(path->copies_of_sp & ARM_BIT(body->cfa_register)) && !arm_frame_is_changing(question);
}

enum arm_answer arm_consult_tables(const struct arm_question *question,
                                   const struct arm_ehabi *tables, struct arm_frame *frame)
{
    struct arm_exit_path path;
    struct arm_site site = question->site;

    if (!arm_ehabi_frame(tables, (site.address & ~1U) - site.is_caller, frame))
        return ARM_DECLINED;
    /* A call is made from the body, with lr saved. An entry that says otherwise is a dummy. */
    if (site.is_caller)
        return frame->caller[ARM_PC].kind == ARM_ON_STACK ? ARM_FROM_TABLES : ARM_DECLINED;
    if (!derive(question, &site, &path) || confirms(question, &path, frame))
        return ARM_FROM_TABLES;
    *frame = path.frame;
    return ARM_FROM_INSTRUCTIONS;
}
