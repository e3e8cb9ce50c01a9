#include "symbolize/unwind/arm/paths.h"

#include "symbolize/unwind/arm/loops.h"
#include "symbolize/unwind/arm/skim.h"

void arm_paths_start(struct arm_paths *paths, uint32_t address, bool is_after_call,
                     uint32_t call_clobbers, unsigned most_steps)
{
    paths->path = (struct arm_path){
        .address = address, .assumed = ARM_ALWAYS, .is_after_call = is_after_call};
    arm_machine_start(&paths->path.machine);
    if (is_after_call)
        arm_machine_forget(&paths->path.machine, call_clobbers);
    paths->call_clobbers = call_clobbers;
    paths->starts_after_call = is_after_call;
    paths->is_running = true;
    paths->skims = false;
    paths->skim_stop = paths->skimmed_registers = paths->moving_loop = 0;
    paths->steps_left = most_steps;
    paths->waiting_count = 0;
    while (paths->visited_count)
        paths->visited[paths->used_slots[--paths->visited_count]] = 0;
}

void arm_paths_abandon(struct arm_paths *paths)
{
    paths->is_running = false;
}

/* Marks an address as visited. False if it already was, or if the table is full. */
static bool visit(struct arm_paths *paths, uint32_t address)
{
    uint32_t at = (address * 0x9e3779b1U >> 16) % ARM_VISITED_SLOTS;

    while (paths->visited[at] && paths->visited[at] != address)
        at = (at + 1) % ARM_VISITED_SLOTS;
    if (paths->visited[at] || paths->visited_count == ARM_MOST_VISITED)
        return false;
    paths->visited[at] = address;
    paths->used_slots[paths->visited_count++] = (uint16_t)at;
    return true;
}

/* A copy of the current path that will run later, or NULL when too many wait. */
static struct arm_path *set_aside(struct arm_paths *paths)
{
    if (paths->waiting_count == ARM_MAX_WAITING_PATHS)
        return NULL;
    paths->waiting[paths->waiting_count] = paths->path;
    return &paths->waiting[paths->waiting_count++];
}

static void move_to(struct arm_path *path, uint32_t target)
{
    path->address = target;
    path->if_then = 0;
}

static bool take_next_case(struct arm_paths *paths)
{
    struct arm_path *path = &paths->path;
    uint32_t target;

    while (arm_table_next(&path->cases, paths->code, &target)) {
        if (visit(paths, target)) {
            set_aside(paths);
            path->cases.kind = ARM_NO_TABLE;
            move_to(path, target);
            return true;
        }
    }
    return false;
}

static bool resume(struct arm_paths *paths)
{
    while (paths->waiting_count) {
        unsigned last = --paths->waiting_count, best = last;

        for (unsigned i = last; i-- > 0;)
            if (paths->waiting[i].delays < paths->waiting[best].delays)
                best = i;
        paths->path = paths->waiting[best];
        if (best != last)
            paths->waiting[best] = paths->waiting[last];
        if (paths->path.cases.kind == ARM_NO_TABLE || take_next_case(paths))
            return true;
    }
    return false;
}

/* A call that data follows never returns. Code that follows one is run only once. */
static bool may_continue_after_call(struct arm_paths *paths)
{
    paths->path.is_after_call = false;
    return visit(paths, paths->path.address) &&
           !arm_literals_follow(&paths->literals, paths->code, paths->path.address);
}

bool arm_paths_fetch(struct arm_paths *paths)
{
    struct arm_path *path = &paths->path;

    do {
        if (!paths->steps_left || (!paths->is_running && !resume(paths)))
            return false;
        paths->is_running = !path->is_after_call || may_continue_after_call(paths);
    } while (!paths->is_running);

    paths->steps_left--;
    paths->skimmed_from = path->address;
    if (paths->skims && (path->address & 1) && !path->if_then) {
        uint32_t written = 0;

        path->address = arm_skim(paths->code, path->address, paths->skim_stop, &written);
        arm_machine_forget(&path->machine, written);
        paths->skimmed_registers |= written;
        if (path->address != paths->skimmed_from)
            path->assumed = ARM_ALWAYS;
    }
    paths->instruction = arm_decode(paths->code, path->address);
    paths->written = arm_registers_written(&paths->instruction);
    if (path->if_then)
        paths->instruction.condition = path->if_then >> 4;
    return true;
}

static void advance(struct arm_path *path, const struct arm_instruction *instruction)
{
    path->address += instruction->size;
    if (instruction->operation == ARM_IF_THEN)
        path->if_then = instruction->constant;
    else if (path->if_then & 7)
        path->if_then = (path->if_then & 0xe0) | (path->if_then << 1 & 0x1f);
    else
        path->if_then = 0;
}

/* Goes on with the instruction after the branch, and queues its target for later. */
static void branch_both_ways(struct arm_paths *paths)
{
    uint32_t target = paths->instruction.constant;

    if (paths->waiting_count < ARM_MAX_WAITING_PATHS && visit(paths, target))
        move_to(set_aside(paths), target);
    advance(&paths->path, &paths->instruction);
    paths->is_running = visit(paths, paths->path.address);
}

static void delay(struct arm_paths *paths)
{
    paths->path.delays++;
    /* Let other paths go first, but keep half the queue for branches: those would be lost. */
    if (paths->waiting_count && paths->waiting_count < ARM_MAX_WAITING_PATHS / 2) {
        set_aside(paths);
        paths->is_running = false;
    }
}

static enum arm_step jump(struct arm_paths *paths)
{
    const struct arm_instruction *instruction = &paths->instruction;
    struct arm_path *path = &paths->path;
    bool is_return = instruction->rn == ARM_SP || instruction->rn == ARM_LR;

    paths->is_running = false;
    if (is_return)
        return ARM_JUMPED;
    path->cases = arm_table_of(paths->code, path->address, instruction);
    if (path->cases.kind != ARM_NO_TABLE) {
        paths->is_running = take_next_case(paths);
    } else if (arm_indexes_pc(paths->code, path->address)) {
        /* Into an unrolled loop, whose steps all have the same frame. */
        move_to(path, path->address + 8);
        paths->is_running = visit(paths, path->address);
    } else {
        return ARM_JUMPED;
    }
    return ARM_STEPPED;
}

static enum arm_step execute(struct arm_paths *paths, uint32_t written)
{
    const struct arm_instruction *instruction = &paths->instruction;
    struct arm_path *path = &paths->path;
    bool jumps = written & ARM_BIT(ARM_PC);
    bool calls =
        instruction->operation == ARM_CALL ||
        (jumps && !(path->address & 1) && arm_follows_call(paths->code, path->address + 4));

    if (calls) {
        arm_machine_forget(&path->machine, paths->call_clobbers);
        advance(path, instruction);
        path->calls++;
        path->is_after_call = true;
        delay(paths);
        return ARM_STEPPED;
    }
    arm_machine_run(&path->machine, paths->code, instruction);
    if (jumps || instruction->operation == ARM_TABLE_BRANCH)
        return jump(paths);
    if (instruction->operation == ARM_ADD_CONSTANT &&
        (instruction->rn == ARM_SP || (path->copies_of_sp & ARM_BIT(instruction->rn))))
        path->copies_of_sp |= written;

    if (instruction->operation == ARM_TRAP) {
        paths->is_running = false;
    } else if (instruction->operation == ARM_BRANCH) {
        move_to(path, instruction->constant);
        paths->is_running = visit(paths, path->address);
    } else {
        advance(path, instruction);
        if (instruction->operation == ARM_SYSTEM_CALL)
            delay(paths);
    }
    return ARM_STEPPED;
}

/*
 * A conditional epilogue runs as a whole or not at all, so the path splits at its first instruction
 * and each half keeps to its side of the condition.
 */
static void split_on_condition(struct arm_paths *paths)
{
    struct arm_path *skipping = set_aside(paths);

    if (skipping) {
        advance(skipping, &paths->instruction);
        skipping->assumed = paths->instruction.condition ^ 1;
    }
    paths->path.assumed = paths->instruction.condition;
}

/* Thumb cannot set sp from r7 and an offset at once, so clang goes through r4. */
static bool may_prepare_sp(const struct arm_instruction *instruction)
{
    return instruction->operation == ARM_ADD_CONSTANT && instruction->rn == ARM_THUMB_FP &&
           instruction->rd == 4 && (int32_t)instruction->constant < 0;
}

/* Such loops are in assembly that calls nothing. Looking in all code would cost a board dearly. */
static void note_moving_loop(struct arm_paths *paths)
{
    uint32_t head = paths->instruction.constant, branch = paths->path.address;
    uint32_t *steady = &paths->steady_branches[branch / 2 % ARM_STEADY_BRANCHES];

    if (head >= branch || paths->path.calls || paths->starts_after_call || *steady == branch)
        return;
    if (!arm_loop_moves_sp(paths->code, head, branch))
        *steady = branch;
    else if (!paths->moving_loop || head < paths->moving_loop)
        paths->moving_loop = head;
}

enum arm_step arm_paths_step(struct arm_paths *paths)
{
    const struct arm_instruction *instruction = &paths->instruction;
    struct arm_path *path = &paths->path;
    uint32_t written = paths->written;
    unsigned condition = instruction->condition;

    if (instruction->operation == ARM_BRANCH)
        note_moving_loop(paths);
    if (condition == ARM_ALWAYS) {
        /* An epilogue may take two IT blocks, and nothing between them sets the flags. */
        if (instruction->operation != ARM_IF_THEN)
            path->assumed = ARM_ALWAYS;
        return execute(paths, written);
    }
    if (condition == path->assumed)
        return execute(paths, written);

    if (condition < ARM_ALWAYS && condition == (path->assumed ^ 1U)) {
        advance(path, instruction);
    } else if (instruction->operation == ARM_BRANCH) {
        branch_both_ways(paths);
    } else if ((written & (ARM_BIT(ARM_SP) | ARM_BIT(ARM_PC))) || may_prepare_sp(instruction)) {
        split_on_condition(paths);
        return execute(paths, written);
    } else {
        arm_machine_forget(&path->machine,
                           instruction->operation == ARM_CALL ? paths->call_clobbers : written);
        advance(path, instruction);
    }
    return ARM_STEPPED;
}
