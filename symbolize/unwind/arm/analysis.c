#include "symbolize/unwind/arm/analysis.h"

#include <stdlib.h>

#define FARTHEST_CHANGE_OF_SP 8
#define MOST_STEPS_FROM_ENTRY 64

enum {
    SYSCALL_EXIT = 1,
    SYSCALL_SIGRETURN = 119,
    SYSCALL_CLONE = 120,
    SYSCALL_RT_SIGRETURN = 173
};

enum certainty {
    NOT_FOUND,
    INFERRED,
    TRACED /* a path joins the site to a return or a prologue */
};

/* Sets bit 0 of the site's address to the likelier set. Returns whether that one is clear. */
static bool locate(const struct arm_question *question, struct arm_site *site)
{
    int evidence;

    *site = question->site;
    if (site->is_caller)
        return true;
    site->address &= ~1U;
    if (question->function.end) {
        site->address |= question->function.address & 1;
        return true;
    }
    evidence = arm_instruction_set_evidence(&question->code, site->address);
    site->address |= evidence <= 0;
    return abs(evidence) >= ARM_CLEAR_EVIDENCE;
}

/* The number of the system call that the two instructions at `address` make, or 0. */
static uint32_t system_call_at(const struct arm_span *code, uint32_t address)
{
    struct arm_instruction first = arm_decode(code, address);

    if (first.operation != ARM_SET || first.rd != 7 || first.condition != ARM_ALWAYS ||
        arm_decode(code, address + first.size).operation != ARM_SYSTEM_CALL)
        return 0;
    return first.constant;
}

struct arm_frame arm_signal_frame(bool has_siginfo)
{
    const int32_t siginfo_size = 128, before_registers = 32, registers_size = 64;
    struct arm_frame frame = {
        .cfa_register = ARM_SP,
        .cfa_offset = (has_siginfo ? siginfo_size : 0) + before_registers + registers_size,
    };

    for (int number = 0; number < ARM_REGISTER_COUNT; number++)
        frame.caller[number] = (struct arm_place){ARM_ON_STACK, 4 * number - registers_size};
    return frame;
}

/* Entry code is straight, and ends in a jump, or in a call with its literals after it. */
uint32_t arm_entry_code_size(const struct arm_span *code, uint32_t entry)
{
    uint32_t at = entry, first_literal = UINT32_MAX;

    for (int i = 0; i < MOST_STEPS_FROM_ENTRY && at < first_literal; i++) {
        struct arm_instruction instruction = arm_decode(code, at);

        if (instruction.operation == ARM_TRAP ||
            (arm_is_push(&instruction) && (instruction.list & ARM_BIT(ARM_LR))))
            break;
        if (instruction.operation == ARM_LOAD_LITERAL && instruction.constant > at &&
            instruction.constant < first_literal)
            first_literal = instruction.constant;
        at += instruction.size;
        if (arm_ends_flow(&instruction))
            break;
    }
    return at - entry;
}

enum arm_answer arm_recognize_landmark(const struct arm_question *question, struct arm_frame *frame)
{
    const struct arm_span *code = &question->code;
    struct arm_site site;
    uint32_t call;

    locate(question, &site);
    call = system_call_at(code, site.address);
    if (!call && !site.is_caller)
        call = system_call_at(code, arm_previous_instruction(code, site.address));
    if (call == SYSCALL_SIGRETURN || call == SYSCALL_RT_SIGRETURN) {
        *frame = arm_signal_frame(call == SYSCALL_RT_SIGRETURN);
        return ARM_SIGNAL_FRAME;
    }
    /* What clone runs in the new thread: a call, and then exit. */
    if (call == SYSCALL_EXIT && site.is_caller && arm_follows_call(code, site.address))
        return ARM_THREAD_START;
    return ARM_DECLINED;
}

bool arm_follows_clone(const struct arm_question *question)
{
    const int farthest = 4; /* past the call's two instructions, a comparison and a branch */
    struct arm_site site;

    if (question->site.is_caller)
        return false;
    locate(question, &site);
    site.address = arm_previous_instruction(&question->code, site.address);
    for (int i = 1; i < farthest; i++) {
        site.address = arm_previous_instruction(&question->code, site.address);
        if (system_call_at(&question->code, site.address) == SYSCALL_CLONE)
            return true;
    }
    return false;
}

static enum certainty derive_in_set(struct arm_paths *paths, struct arm_entry function,
                                    struct arm_site site, struct arm_exit_path *path)
{
    struct arm_frame frame;
    enum arm_arrival arrival;
    uint32_t push;

    if (!site.is_caller && arm_decode(paths->code, site.address).operation == ARM_NOTHING &&
        arm_literals_follow(&paths->literals, paths->code, site.address))
        return NOT_FOUND; /* padding before a literal pool */
    *path = arm_search_to_return(paths, site);
    if (path->exit >= ARM_EXIT_BY_PROLOGUE)
        return path->exit == ARM_EXIT_BY_RETURN ? TRACED : INFERRED;
    arrival = function.end ? arm_search_from_prologue(paths, function, site, &frame)
                           : arm_search_from_pushes(paths, site, &frame, &push);
    if (arrival == ARM_NO_ARRIVAL)
        return path->exit == ARM_EXIT_BY_JUMP ? INFERRED : NOT_FOUND;
    *path = (struct arm_exit_path){.frame = frame};
    return arrival == ARM_ARRIVES ? TRACED : INFERRED;
}

static bool derive(const struct arm_question *question, struct arm_exit_path *path)
{
    struct arm_paths paths;
    struct arm_site site;
    bool is_set_clear = locate(question, &site);
    enum certainty certainty;
    struct arm_exit_path other;

    arm_paths_open(&paths, &question->code);
    certainty = derive_in_set(&paths, question->function, site, path);
    if (certainty == TRACED || is_set_clear)
        return certainty != NOT_FOUND;

    /* Bytes read in the wrong set seldom make a path that joins up. */
    site.address ^= 1;
    if (derive_in_set(&paths, question->function, site, &other) != TRACED)
        return certainty == INFERRED;
    *path = other;
    return certainty == NOT_FOUND;
}

enum arm_answer arm_derive_frame(const struct arm_question *question, struct arm_frame *frame)
{
    struct arm_exit_path path;

    if (!derive(question, &path))
        return ARM_DECLINED;
    *frame = path.frame;
    return ARM_FROM_INSTRUCTIONS;
}

/* Looks back for the start of an epilogue, or of a prologue that goes on with plain stores. */
bool arm_frame_is_changing(const struct arm_question *question)
{
    struct arm_site site;

    if (question->site.is_caller)
        return false;
    locate(question, &site);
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
    if (!derive(question, &path) || confirms(question, &path, frame))
        return ARM_FROM_TABLES;
    *frame = path.frame;
    return ARM_FROM_INSTRUCTIONS;
}
