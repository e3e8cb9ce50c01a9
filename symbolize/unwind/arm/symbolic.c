#include "symbolize/unwind/arm/symbolic.h"

static const struct arm_value unknown = {.kind = ARM_UNKNOWN};

static struct arm_value constant(uint32_t number)
{
    return (struct arm_value){.kind = ARM_CONSTANT, .offset = number};
}

static struct arm_value plus(struct arm_value value, uint32_t amount)
{
    if (value.kind == ARM_UNKNOWN || (value.kind == ARM_LOADED && amount))
        return unknown;
    value.offset += amount;
    return value;
}

static struct arm_value sum(struct arm_value a, struct arm_value b)
{
    if (b.kind == ARM_CONSTANT)
        return plus(a, b.offset);
    return a.kind == ARM_CONSTANT ? plus(b, a.offset) : unknown;
}

void arm_machine_start(struct arm_machine *machine)
{
    for (unsigned number = 0; number < ARM_PC; number++)
        machine->registers[number] = arm_initial_value(number);
    machine->registers[ARM_PC] = unknown;
    machine->slot_count = 0;
    machine->last_push = machine->reloaded_sp = unknown;
}

const struct arm_slot *arm_machine_saved(const struct arm_machine *machine, unsigned number)
{
    for (unsigned i = 0; i < machine->slot_count; i++)
        if (arm_values_equal(machine->slots[i].value, arm_initial_value(number)))
            return &machine->slots[i];
    return NULL;
}

static struct arm_slot *slot_at(struct arm_machine *machine, struct arm_value address)
{
    for (unsigned i = 0; i < machine->slot_count; i++)
        if (machine->slots[i].address.offset == address.offset &&
            arm_values_equal(machine->slots[i].address, address))
            return &machine->slots[i];
    return NULL;
}

static struct arm_value load_word(struct arm_machine *machine, struct arm_value address)
{
    const struct arm_slot *slot;

    if (address.kind != ARM_RELATIVE)
        return unknown;
    slot = slot_at(machine, address);
    if (slot)
        return slot->value;
    address.kind = ARM_LOADED;
    return address;
}

/* Some prologues push one register a long way down, and then fill the gap with plain stores. */
static bool may_be_in_save_area(const struct arm_machine *machine, struct arm_value address)
{
    if (address.kind != ARM_RELATIVE)
        return false;
    if (machine->last_push.kind != ARM_RELATIVE) /* the path may have begun after the push */
        return true;
    return address.base == machine->last_push.base &&
           arm_distance(address, machine->last_push) >= 0;
}

/* Tracks only stores that may save a register. The function's body never overwrites those. */
static void store_word(struct arm_machine *machine, struct arm_value address, unsigned number)
{
    struct arm_value value = machine->registers[number];
    struct arm_slot *slot = slot_at(machine, address);

    if (slot)
        slot->value = value;
    else if (may_be_in_save_area(machine, address) && machine->slot_count < ARM_MAX_SLOTS &&
             !(ARM_BIT(number) & ARM_ARGUMENTS))
        machine->slots[machine->slot_count++] = (struct arm_slot){address, value};
}

static void transfer(struct arm_machine *machine, const struct arm_instruction *instruction)
{
    struct arm_value base = machine->registers[instruction->rn];
    struct arm_value address = plus(base, instruction->constant);
    uint32_t list = instruction->list;

    if (instruction->operation == ARM_STORE && instruction->rn != ARM_SP)
        list = 0;
    if (arm_is_push(instruction))
        machine->last_push = plus(base, (uint32_t)instruction->step);
    while (list) {
        unsigned number =
            instruction->is_descending ? 31 - __builtin_clz(list) : __builtin_ctz(list);

        if (instruction->operation == ARM_LOAD)
            machine->registers[number] = load_word(machine, address);
        else
            store_word(machine, address, number);
        address = plus(address, 4);
        list &= ~ARM_BIT(number);
    }
    if (instruction->step)
        machine->registers[instruction->rn] = plus(base, (uint32_t)instruction->step);
}

static void drop_popped_slots(struct arm_machine *machine)
{
    struct arm_value sp = machine->registers[ARM_SP];
    unsigned kept = 0;

    if (sp.kind != ARM_RELATIVE)
        return;
    for (unsigned i = 0; i < machine->slot_count; i++) {
        struct arm_slot slot = machine->slots[i];

        if (slot.address.base != sp.base || arm_distance(slot.address, sp) >= 0)
            machine->slots[kept++] = slot;
    }
    machine->slot_count = kept;
}

/* Code that aligns its stack keeps the old sp in the frame. Later values count from that word. */
static void reload_sp(struct arm_machine *machine, struct arm_value loaded, uint32_t offset)
{
    if (loaded.base == ARM_RELOADED_SP)
        return;
    for (unsigned number = 0; number < ARM_PC; number++)
        if (machine->registers[number].base == ARM_RELOADED_SP)
            machine->registers[number] = unknown;
    machine->reloaded_sp = loaded;
    machine->registers[ARM_SP] = plus(arm_initial_value(ARM_RELOADED_SP), offset);
}

static struct arm_value result_of(const struct arm_machine *machine,
                                  const struct arm_instruction *instruction)
{
    struct arm_value rd = machine->registers[instruction->rd];
    struct arm_value rn = machine->registers[instruction->rn];
    struct arm_value rm = machine->registers[instruction->rm];

    switch (instruction->operation) {
    case ARM_ADD_CONSTANT:
        return plus(rn, instruction->constant);
    case ARM_ADD_REGISTER:
        return sum(rn, rm);
    case ARM_SUBTRACT_REGISTER:
        return rm.kind == ARM_CONSTANT ? plus(rn, -rm.offset) : unknown;
    case ARM_SET_TOP:
        return rd.kind == ARM_CONSTANT
                   ? constant(instruction->constant << 16 | (rd.offset & 0xffff))
                   : unknown;
    default:
        return constant(instruction->constant);
    }
}

void arm_machine_run(struct arm_machine *machine, const struct arm_span *code,
                     const struct arm_instruction *instruction)
{
    uint32_t written = arm_registers_written(instruction);
    struct arm_value source = machine->registers[instruction->rn];

    machine->registers[ARM_PC] = unknown;
    switch (instruction->operation) {
    case ARM_ADD_CONSTANT:
    case ARM_ADD_REGISTER:
    case ARM_SUBTRACT_REGISTER:
    case ARM_SET:
    case ARM_SET_TOP:
    case ARM_SET_ADDRESS:
        machine->registers[instruction->rd] = result_of(machine, instruction);
        break;
    case ARM_LOAD_LITERAL:
        if (instruction->list)
            machine->registers[__builtin_ctz(instruction->list)] =
                constant(arm_span_read(code, instruction->constant, 4));
        break;
    case ARM_LOAD:
    case ARM_STORE:
        transfer(machine, instruction);
        break;
    case ARM_SYSTEM_CALL:
        arm_machine_forget(machine, ARM_BIT(0));
        break;
    default:
        break;
    }
    arm_machine_forget(machine, instruction->clobbers);
    if (!(written & ARM_BIT(ARM_SP)))
        return;
    if (instruction->operation == ARM_ADD_CONSTANT && source.kind == ARM_LOADED)
        reload_sp(machine, source, instruction->constant);
    else if (instruction->list == ARM_BIT(ARM_SP) && machine->registers[ARM_SP].kind == ARM_LOADED)
        reload_sp(machine, machine->registers[ARM_SP], 0);
    drop_popped_slots(machine);
}
