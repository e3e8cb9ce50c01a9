/*
 * Runs a whole function from its prologue, and notes the state in which it gets to the site. This
 * serves where no path returns: endless loops, and code that ends in a call such as exit.
 */
#include <stddef.h>

#include "symbolize/unwind/arm/search.h"

#define MOST_STEPS 12000
#define FARTHEST_PROLOGUE 0x8000U
#define MOST_PROLOGUES 4
#define MOST_SPILLED 16 /* r0-r3 */
#define STEPS_WORTH_KEEPING 400

enum reach {
    NOT_REACHED,
    REACHED_IN_BODY, /* with the frame as in `body` */
    REACHED_OTHERWISE,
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

    if (!(paths->written & ARM_BIT(ARM_SP)) || instruction->operation == ARM_LOAD ||
        instruction->operation == ARM_STORE)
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

static void note_body(struct arm_run *run, const struct arm_machine *machine)
{
    if (!run->has_body && arm_machine_saved(machine, ARM_LR)) {
        run->has_body = true;
        run->body = *machine;
    }
}

static void note_jump(const struct arm_paths *paths, struct arm_run *run)
{
    const struct arm_machine *machine = &paths->path.machine;
    struct arm_value sp = machine->registers[ARM_SP];

    if (arm_values_equal(machine->registers[ARM_PC], arm_initial_value(ARM_LR))) {
        if (!run->returns && is_on_stack(sp)) {
            run->returns = true;
            run->spilled = (int32_t)sp.offset;
        }
    } else if (!run->has_computed_goto && arm_machine_saved(machine, ARM_LR) &&
               paths->instruction.rn != ARM_SP && paths->instruction.rn != ARM_LR) {
        run->has_computed_goto = true;
        run->computed_goto = *machine;
        note_body(run, machine);
    }
}

static enum reach reach_of(const struct arm_run *run, uint32_t address)
{
    uint32_t index = (address - run->entry.address) / 2;

    return index / 4 < sizeof(run->map) ? run->map[index / 4] >> index % 4 * 2 & 3
                                        : REACHED_OTHERWISE;
}

static bool is_in_body(const struct arm_run *run, const struct arm_machine *machine)
{
    static const uint8_t bases[] = {ARM_SP, ARM_THUMB_FP, ARM_FP};

    if (!run->has_body || machine->slot_count < run->body.slot_count)
        return false;
    for (size_t i = 0; i < sizeof(bases); i++) {
        struct arm_value in_body = run->body.registers[bases[i]];

        if (is_on_stack(in_body) && !arm_values_equal(machine->registers[bases[i]], in_body))
            return false;
    }
    return true;
}

/* Of the current instruction, and of those that were skimmed before it. */
static void note_reach(struct arm_run *run, const struct arm_paths *paths)
{
    uint32_t first = (paths->skimmed_from - run->entry.address) / 2;
    uint32_t last = (paths->path.address - run->entry.address) / 2;
    unsigned reach = is_in_body(run, &paths->path.machine) ? REACHED_IN_BODY : REACHED_OTHERWISE;

    if (last / 4 >= sizeof(run->map))
        return;
    for (uint32_t index = first; index <= last; index++)
        if (!(run->map[index / 4] >> index % 4 * 2 & 3))
            run->map[index / 4] |= reach << index % 4 * 2;
    if (last / 4 >= run->map_used)
        run->map_used = last / 4 + 1;
}

static struct arm_run *start_run(struct arm_search *search, struct arm_entry entry)
{
    struct arm_run *run = &search->runs[search->next_run];

    memset(run->map, 0, run->map_used);
    memset(run, 0, offsetof(struct arm_run, map));
    run->entry = entry;
    arm_paths_start(&search->paths, entry.address, false, ARM_CALL_CLOBBERED, MOST_STEPS);
    return run;
}

/* Returns whether a path gets to the site, and then sets *arrived. */
static bool follow_paths(struct arm_paths *paths, struct arm_run *run, struct arm_site site,
                         bool stops_at_site, struct arm_machine *arrived)
{
    bool arrives = false;

    paths->skim_stop = site.address;
    while (arm_paths_fetch(paths)) {
        if (!arrives && is_at_site(paths, site)) {
            arrives = true;
            *arrived = paths->path.machine;
            /* The rest of the function matters only for the details of the frame. */
            if (stops_at_site && arm_machine_saved(arrived, ARM_LR))
                break;
        }
        note_reach(run, paths);
        if (has_left(paths, run->entry)) {
            arm_paths_abandon(paths);
            continue;
        }
        if (paths->instruction.operation == ARM_CALL) {
            run->calls = true;
            note_body(run, &paths->path.machine);
        }
        run->saves_lr |= saves_lr(paths);
        run->sp_varies |= moves_sp_in_body(paths);
        run->changed |= paths->written | paths->skimmed_registers;
        paths->skims = run->has_body;
        if (arm_paths_step(paths) == ARM_JUMPED)
            note_jump(paths, run);
        run->allocates |= paths->path.machine.registers[ARM_SP].kind == ARM_UNKNOWN;
    }
    run->moving_loop = paths->moving_loop;
    run->sp_varies |= run->moving_loop != 0;
    run->allocates |= run->moving_loop != 0;
    return arrives;
}

static unsigned choose_base(const struct arm_run *run, const struct arm_machine *machine)
{
    unsigned usual = run->entry.address & 1 ? ARM_THUMB_FP : ARM_FP;

    if (run->sp_varies && is_on_stack(machine->registers[usual]))
        return usual;
    return run->sp_varies && is_on_stack(machine->registers[ARM_FP]) ? ARM_FP : ARM_SP;
}

/* A function that never returns may use r4-r11 without saving them, on any path to the site. */
static struct arm_place place_of(const struct arm_run *run, const struct arm_machine *machine,
                                 unsigned number)
{
    const struct arm_slot *slot = arm_machine_saved(machine, number);

    if (slot && is_on_stack(slot->address))
        return (struct arm_place){ARM_ON_STACK, (int32_t)(slot->address.offset - run->spilled)};
    if (arm_values_equal(machine->registers[number], arm_initial_value(number)) &&
        (run->returns || (number == ARM_LR && run->entry.ends_in_switch) ||
         !(run->changed & ARM_BIT(number))))
        return (struct arm_place){ARM_IN_REGISTER, (int32_t)number};
    return (struct arm_place){ARM_LOST, 0};
}

static bool describe(const struct arm_run *run, const struct arm_machine *machine,
                     struct arm_site site, struct arm_frame *frame)
{
    unsigned base = choose_base(run, machine);

    if (!is_on_stack(machine->registers[base]) || run->spilled < 0 || run->spilled > MOST_SPILLED)
        return false;
    *frame = (struct arm_frame){
        .cfa_register = base,
        .cfa_offset = (int32_t)(run->spilled - machine->registers[base].offset),
    };
    for (unsigned number = 0; number < ARM_REGISTER_COUNT; number++)
        if (ARM_BIT(number) & ARM_CALLEE_SAVED)
            frame->caller[number] = place_of(run, machine, number);
    frame->caller[ARM_PC] = place_of(run, machine, ARM_LR);

    /*
     * Without a symbol, lr is known to be a return address only if some path saves it. setcontext
     * makes a call without doing so, and at the end of a fiber it is entered with a stale lr.
     */
    if (frame->caller[ARM_PC].kind == ARM_IN_REGISTER)
        return (run->saves_lr || (run->entry.ends_in_switch ? !run->calls : run->entry.end)) &&
               !site.is_caller;
    return frame->caller[ARM_PC].kind == ARM_ON_STACK;
}

static struct arm_run *kept_run(struct arm_search *search, struct arm_entry entry)
{
    for (unsigned i = 0; i <= ARM_KEPT_RUNS; i++) {
        struct arm_run *run = &search->runs[i];

        if (i != search->next_run && run->has_body && run->entry.address == entry.address &&
            run->entry.end == entry.end && run->entry.ends_in_switch == entry.ends_in_switch)
            return run;
    }
    return NULL;
}

enum arm_arrival arm_search_from_prologue(struct arm_search *search, struct arm_entry entry,
                                          struct arm_site site, struct arm_frame *frame)
{
    struct arm_paths *paths = &search->paths;
    struct arm_run *kept = kept_run(search, entry), *run = kept;
    enum reach reach =
        !kept ? REACHED_OTHERWISE
              : reach_of(kept, site.is_caller ? arm_previous_instruction(paths->code, site.address)
                                              : site.address);
    struct arm_frame unwanted;

    if (reach == REACHED_IN_BODY) {
        search->arrived = kept->body;
    } else if (reach == REACHED_OTHERWISE) {
        run = start_run(search, entry);
        if (!follow_paths(paths, run, site, !frame, &search->arrived))
            reach = NOT_REACHED;
        if (!run->returns && !entry.end && !entry.ends_in_switch)
            run->spilled = (int32_t)arm_spilled_arguments(paths->code, entry.address);
        if (!kept && (frame || reach == NOT_REACHED) && run->has_body &&
            (run->has_computed_goto || MOST_STEPS - paths->steps_left >= STEPS_WORTH_KEEPING))
            search->next_run = (search->next_run + 1) % (ARM_KEPT_RUNS + 1);
    }
    if ((reach == NOT_REACHED && !run->has_computed_goto) ||
        !describe(run, reach == NOT_REACHED ? &run->computed_goto : &search->arrived, site,
                  frame ? frame : &unwanted))
        return ARM_NO_ARRIVAL;
    if (frame && frame->cfa_register == ARM_SP && run->moving_loop &&
        site.address >= run->moving_loop)
        return ARM_NO_ARRIVAL;
    search->arrived_with_fixed_frame = !run->allocates;
    return reach == NOT_REACHED ? ARM_MAY_ARRIVE : ARM_ARRIVES;
}

/* A quick test for stmdb, strd and str with sp as the base, and for Thumb's short push. */
static inline bool may_push(uint32_t halfword, bool is_thumb)
{
    return (halfword & 0xe00f) == 0xe00d || (is_thumb && halfword >> 9 == 0x5a);
}

/* Steps back from *address to what reads as a push that could begin a prologue. */
static bool find_earlier_push(const struct arm_span *code, uint32_t site, uint32_t *address)
{
    bool is_thumb = *address & 1;
    uint32_t size = is_thumb ? 2 : 4, offset = (*address & ~1U) - code->start;
    uint32_t lowest =
        site - code->start > FARTHEST_PROLOGUE ? site - code->start - FARTHEST_PROLOGUE : 0;

    while (offset <= code->size && offset >= lowest + size) {
        /* The halfword that holds the base register is the last before `offset` in both sets. */
        struct cursor before = cursor_over(code->bytes + offset - 2, 2);
        struct arm_instruction push;

        offset -= size;
        if (!may_push(cursor_u16(&before), is_thumb))
            continue;
        *address = code->start + offset + is_thumb;
        push = arm_decode(code, *address);
        if (arm_is_push(&push) && (push.list & (ARM_CALLEE_SAVED | ARM_BIT(ARM_LR))) &&
            (is_thumb || arm_instruction_set_evidence(code, *address) > 0))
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

uint32_t arm_nearest_push(struct arm_paths *paths, uint32_t address)
{
    uint32_t at = address;

    return find_earlier_push(paths->code, address, &at) && !may_be_no_instruction(paths, at) ? at
                                                                                             : 0;
}

static enum arm_arrival try_pushes(struct arm_search *search, struct arm_site site,
                                   struct arm_frame *frame, uint32_t *push)
{
    struct arm_paths *paths = &search->paths;
    const struct arm_span *code = paths->code;
    uint32_t at = site.address, doubtful = 0;
    enum arm_arrival best = ARM_NO_ARRIVAL;

    for (int tried = 0; tried < MOST_PROLOGUES && best != ARM_ARRIVES &&
                        find_earlier_push(code, site.address, &at);) {
        struct arm_frame found;
        enum arm_arrival arrival;

        if (may_be_no_instruction(paths, at)) {
            doubtful = doubtful ? doubtful : at;
            continue;
        }
        arrival = arm_search_from_prologue(search, (struct arm_entry){.address = at}, site,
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
        arm_search_from_prologue(search, (struct arm_entry){.address = doubtful}, site, frame) ==
            ARM_ARRIVES) {
        *push = doubtful;
        return ARM_ARRIVES;
    }
    return best;
}

enum arm_arrival arm_search_from_pushes(struct arm_search *search, struct arm_site site,
                                        struct arm_frame *frame, uint32_t *push)
{
    enum arm_arrival arrival;
    struct arm_run *run;

    /* A function is all in one piece, so it holds whatever lies before a site of its own. */
    for (run = search->runs; run <= &search->runs[ARM_KEPT_RUNS]; run++) {
        uint32_t distance = site.address - run->entry.address;

        if (run->last_site && distance && distance % 2 == 0 &&
            distance <= run->last_site - run->entry.address) {
            *push = run->entry.address;
            return arm_search_from_prologue(search, run->entry, site, frame);
        }
    }
    arrival = try_pushes(search, site, frame, push);
    run = arrival ? kept_run(search, (struct arm_entry){.address = *push}) : NULL;
    if (run)
        run->last_site = site.address;
    return arrival;
}
