#include "symbolize/unwind/arm/landmarks.h"

#define MOST_STEPS_FROM_ENTRY 64
#define EXCEPTION_FRAME_SIZE 72
#define LENGTH_OF_CLONE 24 /* in instructions, from its system call's number to its end */

enum {
    SYSCALL_EXIT = 1,
    SYSCALL_SIGRETURN = 119,
    SYSCALL_CLONE = 120,
    SYSCALL_RT_SIGRETURN = 173
};

/* Decodes the instruction at *address, and moves past it. */
static struct arm_instruction take(const struct arm_span *code, uint32_t *address)
{
    struct arm_instruction instruction = arm_decode(code, *address);

    *address += instruction.size;
    return instruction;
}

/* The number of a system call that the instruction puts in r7, or 0. */
static uint32_t system_call_number(struct arm_instruction instruction)
{
    return instruction.operation == ARM_SET && instruction.rd == 7 &&
                   instruction.condition == ARM_ALWAYS
               ? instruction.constant
               : 0;
}

/* The number of the system call that the two instructions at `address` make, or 0. */
static uint32_t system_call_at(const struct arm_span *code, uint32_t address)
{
    uint32_t number = system_call_number(take(code, &address));

    return number && arm_decode(code, address).operation == ARM_SYSTEM_CALL ? number : 0;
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

static bool is_in_clone(const struct arm_span *code, uint32_t address)
{
    for (int i = 0; i < LENGTH_OF_CLONE; i++) {
        address = arm_previous_instruction(code, address);
        if (system_call_number(arm_decode(code, address)) == SYSCALL_CLONE)
            return true;
    }
    return false;
}

/* What clone runs in the new thread: a few moves, the call of its function, and then exit. */
static bool starts_thread(const struct arm_span *code, uint32_t address)
{
    const int most_before_exit = 4;

    for (int i = 0; i <= most_before_exit; i++) {
        struct arm_instruction instruction;

        if (system_call_at(code, address) == SYSCALL_EXIT)
            return arm_follows_call(code, address) && is_in_clone(code, address);
        instruction = take(code, &address);
        if (instruction.operation == ARM_BRANCH || arm_ends_flow(&instruction))
            break;
    }
    return false;
}

/* glibc's makecontext: go on in the linked context, which r4 holds, or else exit. */
static bool ends_context(const struct arm_span *code, uint32_t address)
{
    struct arm_instruction move = take(code, &address), link;

    if (move.operation != ARM_ADD_CONSTANT || move.rd != 0 || move.rn != 4 || move.constant)
        return false;
    link = take(code, &address);
    return link.operation == ARM_BRANCH && link.condition == ARM_NOT_EQUAL &&
           take(code, &address).operation == ARM_BRANCH;
}

/* Fiber libraries take the address of the code after their set-up function, as a return address. */
static bool is_taken_just_before(const struct arm_span *code, uint32_t address)
{
    const int farthest_adr = 12;
    uint32_t at = address;

    for (int i = 0; i < farthest_adr; i++) {
        struct arm_instruction before;

        at = arm_previous_instruction(code, at);
        before = arm_decode(code, at);
        if (before.operation == ARM_SET_ADDRESS && (before.constant | 1) == (address | 1))
            return true;
    }
    return false;
}

/* A fiber's function returns to an address that no call left, and that nothing runs on into. */
static bool ends_fiber(const struct arm_span *code, struct arm_site site)
{
    uint32_t at = site.address;
    struct arm_instruction before;

    for (int i = 0; !site.is_caller && i < 2 && !ends_context(code, at); i++)
        at = arm_previous_instruction(code, at);
    if (!ends_context(code, at) && !(site.is_caller && is_taken_just_before(code, at)))
        return false;
    do {
        at = arm_previous_instruction(code, at);
        before = arm_decode(code, at);
    } while (before.operation == ARM_NOTHING && site.address - at < 24);
    return arm_ends_flow(&before);
}

/*
 * libgcc's _Unwind_RaiseException and its like push r0 to r15 and two more words, and pass that
 * block to the unwinder, which changes it in place. The caller's sp and lr are in it.
 */
static bool calls_exception_unwinder(const struct arm_span *code, uint32_t address)
{
    struct arm_instruction load = take(code, &address), add;

    if (load.operation != ARM_LOAD || load.list != ARM_BIT(ARM_LR) || load.rn != ARM_SP ||
        load.constant != EXCEPTION_FRAME_SIZE - 8)
        return false;
    add = take(code, &address);
    return add.operation == ARM_ADD_CONSTANT && add.rd == ARM_SP &&
           add.constant == EXCEPTION_FRAME_SIZE;
}

enum arm_answer arm_recognize_landmark(const struct arm_question *question, struct arm_frame *frame)
{
    const struct arm_span *code = &question->code;
    struct arm_site site = question->site;
    uint32_t call = system_call_at(code, site.address);

    if (!call && !site.is_caller)
        call = system_call_at(code, arm_previous_instruction(code, site.address));
    if (call == SYSCALL_SIGRETURN || call == SYSCALL_RT_SIGRETURN) {
        *frame = arm_signal_frame(call == SYSCALL_RT_SIGRETURN);
        return ARM_SIGNAL_FRAME;
    }
    if (site.is_caller && calls_exception_unwinder(code, site.address)) {
        *frame = arm_frame_at_entry();
        frame->cfa_offset = EXCEPTION_FRAME_SIZE;
        frame->caller[ARM_PC] = (struct arm_place){ARM_ON_STACK, -8};
        return ARM_EXCEPTION_FRAME;
    }
    return starts_thread(code, site.address) || ends_fiber(code, site) ? ARM_THREAD_START
                                                                       : ARM_DECLINED;
}

bool arm_follows_clone(const struct arm_question *question)
{
    const int farthest = 2; /* a comparison and a branch */
    uint32_t at = question->site.address;

    for (int i = 0; !question->site.is_caller && i < farthest; i++) {
        at = arm_previous_instruction(&question->code, at);
        if (arm_decode(&question->code, at).operation == ARM_SYSTEM_CALL)
            return is_in_clone(&question->code, at);
    }
    return false;
}
