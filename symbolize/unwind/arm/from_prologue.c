/*
 * Runs a whole function from its prologue, and notes the state in which it gets to the site. This
 * serves where no path returns: endless loops, and code that ends in a call such as exit.
 */
#include "symbolize/unwind/arm/search.h"

#define MOST_STEPS 12000
#define FARTHEST_PROLOGUE 0x8000U
#define MOST_PROLOGUES 4
#define MOST_SPILLED 16 /* r0-r3 */

struct prologue_run {
    struct arm_entry entry;
    struct arm_site site;
    bool wants_frame;
    enum arm_arrival arrival;
    struct arm_machine machine; /* as it arrived */
    bool sp_varies;             /* the body moves sp, so only a frame pointer will do */
    bool saves_lr;
    bool returns;
    bool calls;
    int32_t spilled; /* how far above the entry's sp it returns */
    uint32_t changed;
};

uint32_t arm_spilled_arguments(const struct arm_span *code, uint32_t address)
{
    const int farthest = 4;

    for (int i = 0; i < farthest; i++) {
        struct arm_instruction before;
        uint32_t written;

        address = arm_previous_instruction(code, address);
        before = arm_decode(code, address);
        written = arm_registers_written(&before);
        if (arm_is_push(&before) && !(before.list & ~ARM_ARGUMENTS) && (before.list & ARM_BIT(3)))
            return -(uint32_t)before.step;
        if (before.operation == ARM_ADD_CONSTANT && before.rd == ARM_SP && before.rn == ARM_SP &&
            -before.constant <= MOST_SPILLED)
            return -before.constant;
        if ((written & (ARM_BIT(ARM_SP) | ARM_BIT(ARM_PC))) || before.operation >= ARM_BRANCH)
            break;
    }
    return 0;
}

static bool is_on_stack(struct arm_value value)
{
    return value.kind == ARM_RELATIVE && value.base == ARM_SP;
}

static bool is_at_site(const struct arm_paths *paths, struct arm_site site)
{
    return paths->path.address + (site.is_caller ? paths->instruction.size : 0) == site.address;
}

/* Whether the path has left the function: by a tail call, or past a call that never returns. */
static bool has_left(const struct arm_paths *paths, struct arm_entry entry)
{
    const struct arm_instruction *instruction = &paths->instruction;
    const struct arm_path *path = &paths->path;
    struct arm_value sp = path->machine.registers[ARM_SP];

    if (entry.end && (path->address < entry.address || path->address >= entry.end))
        return true;
    if (arm_is_push(instruction) && (instruction->list & ARM_BIT(ARM_LR)))
        return arm_machine_saved(&path->machine, ARM_LR);
    return instruction->operation == ARM_BRANCH && is_on_stack(path->machine.last_push) &&
           is_on_stack(sp) && (int32_t)sp.offset >= 0;
}

static bool moves_sp_in_body(const struct arm_paths *paths)
{
    const struct arm_instruction *instruction = &paths->instruction;
    const struct arm_machine *machine = &paths->path.machine;

    if (!(arm_registers_written(instruction) & ARM_BIT(ARM_SP)) ||
        instruction->operation == ARM_LOAD || instruction->operation == ARM_STORE)
        return false;
    if (instruction->operation == ARM_ADD_CONSTANT && instruction->rn != ARM_SP)
        return true;
    if (instruction->operation == ARM_ADD_CONSTANT)
        return (int32_t)instruction->constant < 0 && paths->path.calls;
    return instruction->operation == ARM_OTHER ||
           machine->registers[instruction->rm].kind != ARM_CONSTANT;
}

/* By a push, or by a plain store into the top of the room that one has made. */
static bool saves_lr(const struct arm_paths *paths)
{
    const struct arm_instruction *store = &paths->instruction;

    return store->operation == ARM_STORE && store->rn == ARM_SP &&
           (store->list & ARM_BIT(ARM_LR)) &&
           arm_values_equal(paths->path.machine.registers[ARM_LR], arm_initial_value(ARM_LR)) &&
           (store->step ||
            (int32_t)(paths->path.machine.registers[ARM_SP].offset + store->constant) >= -8);
}

static void note_jump(const struct arm_paths *paths, struct prologue_run *run)
{
    const struct arm_machine *machine = &paths->path.machine;
    struct arm_value sp = machine->registers[ARM_SP];

    if (arm_values_equal(machine->registers[ARM_PC], arm_initial_value(ARM_LR))) {
        if (!run->returns && is_on_stack(sp)) {
            run->returns = true;
            run->spilled = (int32_t)sp.offset;
        }
    } else if (run->arrival == ARM_NO_ARRIVAL && arm_machine_saved(machine, ARM_LR) &&
               paths->instruction.rn != ARM_SP && paths->instruction.rn != ARM_LR) {
        run->arrival = ARM_MAY_ARRIVE;
        run->machine = *machine;
    }
}

static void follow_paths(struct arm_paths *paths, struct prologue_run *run)
{
    arm_paths_start(paths, run->entry.address, false, ARM_CALL_CLOBBERED, MOST_STEPS);
    while (arm_paths_fetch(paths)) {
        if (run->arrival != ARM_ARRIVES && is_at_site(paths, run->site)) {
            run->arrival = ARM_ARRIVES;
            run->machine = paths->path.machine;
            /* The rest of the function matters only for the details of the frame. */
            if (!run->wants_frame && arm_machine_saved(&run->machine, ARM_LR))
                return;
        }
        if (has_left(paths, run->entry)) {
            arm_paths_abandon(paths);
            continue;
        }
        run->saves_lr |= saves_lr(paths);
        run->calls |= paths->instruction.operation == ARM_CALL;
        run->sp_varies |= moves_sp_in_body(paths);
        run->changed |= arm_registers_written(&paths->instruction);
        if (arm_paths_step(paths) == ARM_JUMPED)
            note_jump(paths, run);
    }
}

static bool choose_base(const struct prologue_run *run, unsigned *base)
{
    const struct arm_value *registers = run->machine.registers;
    bool is_thumb = run->site.address & 1;

    *base = ARM_SP;
    if (run->sp_varies && is_on_stack(registers[is_thumb ? ARM_THUMB_FP : ARM_FP]))
        *base = is_thumb ? ARM_THUMB_FP : ARM_FP;
    else if (run->sp_varies && is_on_stack(registers[ARM_FP]))
        *base = ARM_FP;
    return is_on_stack(registers[*base]);
}

/* A function that never returns may use r4-r11 without saving them, on any path to the site. */
static struct arm_place place_of(const struct prologue_run *run, unsigned number)
{
    const struct arm_slot *slot = arm_machine_saved(&run->machine, number);

    if (slot && is_on_stack(slot->address))
        return (struct arm_place){ARM_ON_STACK, (int32_t)(slot->address.offset - run->spilled)};
    if (arm_values_equal(run->machine.registers[number], arm_initial_value(number)) &&
        (run->returns || (number == ARM_LR && run->entry.ends_in_switch) ||
         !(run->changed & ARM_BIT(number))))
        return (struct arm_place){ARM_IN_REGISTER, (int32_t)number};
    return (struct arm_place){ARM_LOST, 0};
}

static bool describe(const struct prologue_run *run, struct arm_frame *frame)
{
    unsigned base;

    if (!choose_base(run, &base) || run->spilled < 0 || run->spilled > MOST_SPILLED)
        return false;
    *frame = (struct arm_frame){
        .cfa_register = base,
        .cfa_offset = (int32_t)(run->spilled - run->machine.registers[base].offset),
    };
    for (unsigned number = 0; number < ARM_REGISTER_COUNT; number++)
        if (ARM_BIT(number) & ARM_CALLEE_SAVED)
            frame->caller[number] = place_of(run, number);
    frame->caller[ARM_PC] = place_of(run, ARM_LR);

    /*
     * Without a symbol, lr is known to be a return address only if some path saves it. setcontext
     * makes a call without doing so, and at the end of a fiber it is entered with a stale lr.
     */
    if (frame->caller[ARM_PC].kind == ARM_IN_REGISTER)
        return (run->saves_lr || (run->entry.ends_in_switch ? !run->calls : run->entry.end)) &&
               !run->site.is_caller;
    return frame->caller[ARM_PC].kind == ARM_ON_STACK;
}

enum arm_arrival arm_search_from_prologue(struct arm_paths *paths, struct arm_entry entry,
                                          struct arm_site site, struct arm_frame *frame)
{
    struct prologue_run run = {.entry = entry, .site = site, .wants_frame = frame};
    struct arm_frame unwanted;

    follow_paths(paths, &run);
    if (run.arrival == ARM_NO_ARRIVAL)
        return ARM_NO_ARRIVAL;
    if (!run.returns && !entry.end && !entry.ends_in_switch)
        run.spilled = (int32_t)arm_spilled_arguments(paths->code, entry.address);
    return describe(&run, frame ? frame : &unwanted) ? run.arrival : ARM_NO_ARRIVAL;
}

/* A quick test for stmdb, strd and str with sp as the base, and for Thumb's short push. */
static bool may_push(const struct arm_span *code, uint32_t address)
{
    uint32_t halfword = arm_span_read(code, address & 1 ? address - 1 : address + 2, 2);

    return (halfword & 0xe00f) == 0xe00d || ((address & 1) && (halfword & 0xfe00) == 0xb400);
}

/* Steps back from *address to what reads as a push that could begin a prologue. */
static bool find_earlier_push(const struct arm_span *code, uint32_t lowest, uint32_t *address)
{
    uint32_t size = *address & 1 ? 2 : 4;

    while (*address > lowest && *address - lowest >= size) {
        struct arm_instruction push;

        *address -= size;
        if (!may_push(code, *address))
            continue;
        push = arm_decode(code, *address);
        if (arm_is_push(&push) && (push.list & (ARM_CALLEE_SAVED | ARM_BIT(ARM_LR))) &&
            (size == 2 || arm_instruction_set_evidence(code, *address) > 0))
            return true;
    }
    return false;
}

static bool may_be_no_instruction(struct arm_paths *paths, uint32_t address)
{
    if (arm_literals_follow(&paths->literals, paths->code, address & ~2U))
        return true;
    /* The end of a negative literal looks like the start of a wide instruction. */
    return (address & 1) && !arm_starts_thumb_instruction(paths->code, address) &&
           !arm_literals_follow(&paths->literals, paths->code, address - 4);
}

enum arm_arrival arm_search_from_pushes(struct arm_paths *paths, struct arm_site site,
                                        struct arm_frame *frame, uint32_t *push)
{
    const struct arm_span *code = paths->code;
    uint32_t at = site.address, doubtful = 0;
    uint32_t lowest = at - code->start > FARTHEST_PROLOGUE ? at - FARTHEST_PROLOGUE : code->start;
    enum arm_arrival best = ARM_NO_ARRIVAL;

    for (int tried = 0;
         tried < MOST_PROLOGUES && best != ARM_ARRIVES && find_earlier_push(code, lowest, &at);) {
        struct arm_frame found;
        enum arm_arrival arrival;

        if (may_be_no_instruction(paths, at)) {
            doubtful = doubtful ? doubtful : at;
            continue;
        }
        arrival = arm_search_from_prologue(paths, (struct arm_entry){.address = at}, site,
                                           frame ? &found : NULL);
        if (arrival == ARM_ARRIVES || (arrival == ARM_MAY_ARRIVE && !tried)) {
            if (frame)
                *frame = found;
            *push = at;
            best = arrival;
        }
        tried++;
    }
    /* Data, or code in the other set, can seem to refer to a real push as to a literal. */
    if (best == ARM_NO_ARRIVAL && doubtful &&
        arm_search_from_prologue(paths, (struct arm_entry){.address = doubtful}, site, frame) ==
            ARM_ARRIVES) {
        *push = doubtful;
        return ARM_ARRIVES;
    }
    return best;
}
