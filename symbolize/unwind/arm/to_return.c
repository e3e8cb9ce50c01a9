/* Runs from the site until the function returns: its epilogue shows where the registers are. */
#include "symbolize/unwind/arm/search.h"

#define MOST_STEPS 6000
#define LARGEST_FRAME (16 << 20)

/* The sp after a return. An APCS epilogue loads it from a slot 12 bytes below the CFA. */
static struct arm_value top_of_frame(const struct arm_machine *machine)
{
    struct arm_value sp = machine->registers[ARM_SP];

    if (sp.kind == ARM_LOADED && sp.base >= ARM_FP && sp.base <= ARM_SP)
        return (struct arm_value){ARM_RELATIVE, sp.base, sp.offset + 12};
    return sp;
}

static bool is_popped(struct arm_value value, struct arm_value sp)
{
    return value.kind == ARM_LOADED && sp.kind == ARM_RELATIVE && value.base == sp.base &&
           arm_distance(value, sp) < 0 && (sp.base != ARM_SP || (int32_t)value.offset >= 0);
}

/* A subroutine in assembly may have no frame, and keep its return address in its caller's. */
static bool is_in_callers_frame(struct arm_value value, struct arm_value sp)
{
    return value.kind == ARM_LOADED && value.base == ARM_SP && (int32_t)value.offset >= 0 &&
           arm_values_equal(sp, arm_initial_value(ARM_SP));
}

static struct arm_place place_of(struct arm_value value, struct arm_value cfa)
{
    if (is_popped(value, cfa))
        return (struct arm_place){ARM_ON_STACK, arm_distance(value, cfa)};
    if (value.kind == ARM_RELATIVE && !value.offset && value.base != ARM_SP &&
        value.base != ARM_RELOADED_SP)
        return (struct arm_place){ARM_IN_REGISTER, value.base};
    return (struct arm_place){ARM_LOST, 0};
}

/* A prologue may save through sp, and the epilogue restore through a frame pointer set earlier. */
static bool may_have_saved_elsewhere(const struct arm_machine *machine, struct arm_value cfa)
{
    for (unsigned number = 0; number < ARM_PC; number++) {
        const struct arm_slot *slot = arm_machine_saved(machine, number);

        if (slot && number != cfa.base && slot->address.base != cfa.base && slot->address.offset)
            return true;
    }
    return false;
}

/* r0 and r1 are how a switch of fibers is told the other stack. No frame is kept in them. */
static bool is_on_own_stack(const struct arm_machine *machine, struct arm_value cfa)
{
    unsigned base = cfa.base == ARM_RELOADED_SP ? machine->reloaded_sp.base : cfa.base;

    return cfa.kind == ARM_RELATIVE && base > 1 &&
           (cfa.base != ARM_RELOADED_SP || !(ARM_BIT(base) & ARM_CALL_CLOBBERED));
}

static bool describe(const struct arm_machine *machine, struct arm_value return_address,
                     uint32_t spilled, struct arm_frame *frame)
{
    struct arm_value sp = machine->registers[ARM_SP], cfa = top_of_frame(machine);

    *frame = (struct arm_frame){0};
    cfa.offset += spilled;
    if (sp.kind == ARM_LOADED)
        frame->caller[ARM_SP] = place_of(sp, cfa);
    if (!is_on_own_stack(machine, cfa) || cfa.offset % 4 ||
        cfa.offset + LARGEST_FRAME > 2 * LARGEST_FRAME ||
        (cfa.base == ARM_SP && (int32_t)cfa.offset < 0))
        return false;
    if (may_have_saved_elsewhere(machine, cfa))
        return false;
    frame->is_indirect = cfa.base == ARM_RELOADED_SP;
    frame->cfa_register = frame->is_indirect ? machine->reloaded_sp.base : cfa.base;
    frame->cfa_slot = frame->is_indirect ? (int32_t)machine->reloaded_sp.offset : 0;
    frame->cfa_offset = (int32_t)cfa.offset;
    frame->caller[ARM_PC] = is_in_callers_frame(return_address, sp)
                                ? (struct arm_place){ARM_ON_STACK, (int32_t)return_address.offset}
                                : place_of(return_address, cfa);
    for (unsigned number = 0; number < ARM_REGISTER_COUNT; number++)
        if (ARM_BIT(number) & ARM_CALLEE_SAVED)
            frame->caller[number] = place_of(machine->registers[number], cfa);
    return frame->caller[ARM_PC].kind != ARM_LOST &&
           (sp.kind != ARM_LOADED || frame->caller[ARM_FP].where == -16);
}

/* Only a real return proves that a caller's register is kept in another, and not just used. */
static void forget_moved_registers(struct arm_frame *frame)
{
    for (int number = 0; number < ARM_PC; number++)
        if (frame->caller[number].kind == ARM_IN_REGISTER && frame->caller[number].where != number)
            frame->caller[number].kind = ARM_LOST;
}

static bool loses_registers(const struct arm_frame *frame)
{
    for (unsigned number = 0; number < ARM_PC; number++)
        if ((ARM_BIT(number) & ARM_CALLEE_SAVED) && frame->caller[number].kind == ARM_LOST)
            return true;
    return false;
}

static void offer(const struct arm_paths *paths, enum arm_exit exit, unsigned return_register,
                  uint32_t spilled, struct arm_exit_path *best)
{
    const struct arm_path *path = &paths->path;
    struct arm_frame frame;

    if (exit <= best->exit ||
        !describe(&path->machine, path->machine.registers[return_register], spilled, &frame))
        return;
    if (paths->moving_loop && frame.cfa_register == ARM_SP)
        return;
    if (exit != ARM_EXIT_BY_RETURN)
        forget_moved_registers(&frame);
    if (loses_registers(&frame)) {
        best->loses_registers |= exit != ARM_EXIT_BY_JUMP;
        /* Past a call, which may never return, such a path has strayed into other code. */
        if (path->calls || exit == ARM_EXIT_BY_JUMP || frame.cfa_register != ARM_SP)
            return;
        exit = exit == ARM_EXIT_BY_RETURN ? ARM_EXIT_OF_HELPER : exit;
    }
    /* A frame pointer in a scratch register is there to find saved registers by. */
    if ((ARM_BIT(frame.cfa_register) & ARM_SCRATCH) && frame.cfa_offset <= 4 &&
        frame.caller[ARM_FP].kind != ARM_ON_STACK)
        return;
    if (exit > best->exit)
        *best = (struct arm_exit_path){.exit = exit,
                                       .frame = frame,
                                       .copies_of_sp = path->copies_of_sp,
                                       .loses_registers = best->loses_registers,
                                       .loses_sp = best->loses_sp};
}

/* A linker's stub jumps to a constant or through ip, the register that is reserved for it. */
static bool is_stub(const struct arm_instruction *jump, struct arm_value target)
{
    return target.kind == ARM_CONSTANT || (jump->operation == ARM_LOAD && jump->rn == ARM_IP) ||
           (jump->operation == ARM_ADD_REGISTER && jump->rn + jump->rm == ARM_IP + ARM_PC);
}

static void consider_jump(const struct arm_paths *paths, struct arm_exit_path *best)
{
    const struct arm_value *registers = paths->path.machine.registers;
    struct arm_value target = registers[ARM_PC], sp = top_of_frame(&paths->path.machine);
    bool lr_is_popped = is_popped(registers[ARM_LR], sp);
    bool is_tail_call = lr_is_popped && paths->instruction.operation != ARM_LOAD;

    best->loses_sp |= !is_on_own_stack(&paths->path.machine, sp) || sp.base == ARM_RELOADED_SP;
    if (!is_tail_call &&
        (is_popped(target, sp) || arm_values_equal(target, arm_initial_value(ARM_LR))))
        offer(paths, ARM_EXIT_BY_RETURN, ARM_PC, 0, best);
    else if (lr_is_popped || is_stub(&paths->instruction, target))
        offer(paths, ARM_EXIT_BY_RETURN, ARM_LR, 0, best);
    else if (is_in_callers_frame(target, sp))
        offer(paths, ARM_EXIT_OF_HELPER, ARM_PC, 0, best);
    else
        offer(paths, ARM_EXIT_BY_JUMP, ARM_LR, 0, best);
}

/* Returns whether the path is worth following into the prologue that it has met. */
static bool consider_prologue(const struct arm_paths *paths, struct arm_exit_path *best)
{
    const struct arm_machine *machine = &paths->path.machine;
    struct arm_value lr = machine->registers[ARM_LR];

    if (lr.kind == ARM_UNKNOWN) /* a call before it did not return */
        return false;
    if (best->exit < ARM_EXIT_BY_PROLOGUE)
        offer(paths, ARM_EXIT_BY_PROLOGUE, ARM_LR,
              arm_spilled_arguments(paths->code, paths->path.address), best);
    return true;
}

/* A branch after lr has been popped, unless it leads to the rest of a shared epilogue. */
static bool is_tail_call(const struct arm_paths *paths)
{
    const struct arm_value *registers = paths->path.machine.registers;
    struct arm_instruction next;

    if (paths->instruction.operation != ARM_BRANCH || paths->instruction.condition != ARM_ALWAYS ||
        !is_popped(registers[ARM_LR], top_of_frame(&paths->path.machine)))
        return false;
    next = arm_decode(paths->code, paths->instruction.constant);
    return arm_is_push(&next) || !(arm_registers_written(&next) & ARM_BIT(ARM_SP));
}

struct arm_exit_path arm_search_to_return(struct arm_paths *paths, struct arm_site site,
                                          enum arm_care care)
{
    const uint32_t clobbers =
        ARM_CALL_CLOBBERED & ~(care == ARM_CALLS_KEEP_SCRATCH ? ARM_SCRATCH : 0);
    const struct arm_instruction *instruction = &paths->instruction;
    struct arm_exit_path best = {.exit = ARM_NO_EXIT};

    arm_paths_start(paths, site.address, site.is_caller, clobbers, MOST_STEPS);
    paths->skims = care == ARM_SKIM;
    while (best.exit != ARM_EXIT_BY_RETURN && arm_paths_fetch(paths)) {
        bool pushes_lr = arm_is_push(instruction) && (instruction->list & ARM_BIT(ARM_LR));

        if (pushes_lr && !consider_prologue(paths, &best)) {
            arm_paths_abandon(paths);
        } else if (is_tail_call(paths)) {
            offer(paths, ARM_EXIT_BY_RETURN, ARM_LR, 0, &best);
            arm_paths_abandon(paths);
        } else if (arm_paths_step(paths) == ARM_JUMPED) {
            consider_jump(paths, &best);
        }
    }
    best.meets_moving_loop = paths->moving_loop != 0;
    return best;
}
