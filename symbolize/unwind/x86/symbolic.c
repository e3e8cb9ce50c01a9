#include "symbolize/unwind/x86/symbolic.h"

#define MAX_OFFSET (1 << 28)

static const struct x86_value unknown;

static struct x86_value moved(struct x86_value value, int64_t distance)
{
    distance += value.offsets[value.loads];
    if (!value.base || distance > MAX_OFFSET || distance < -MAX_OFFSET)
        return unknown;
    value.offsets[value.loads] = (int32_t)distance;
    return value;
}

bool x86_distance(struct x86_value a, struct x86_value b, int32_t *distance)
{
    if (!a.base || a.base != b.base || a.loads != b.loads)
        return false;
    for (unsigned i = 0; i < a.loads; i++)
        if (a.offsets[i] != b.offsets[i])
            return false;
    *distance = a.offsets[a.loads] - b.offsets[a.loads];
    return true;
}

bool x86_is_same(struct x86_value a, struct x86_value b)
{
    int32_t distance;

    return x86_distance(a, b, &distance) && !distance;
}

struct x86_value x86_loaded_from(struct x86_value value)
{
    if (!value.loads || value.offsets[value.loads])
        return unknown;
    value.loads--;
    return value;
}

struct x86_value x86_stored_at(const struct x86_state *state, struct x86_value value)
{
    for (size_t i = 0; i < X86_MAX_STORES; i++)
        if (x86_is_same(state->stores[i].value, value))
            return state->stores[i].address;
    return unknown;
}

struct x86_state x86_state_at_start(int word_size)
{
    struct x86_state state = {.last_base = X86_REGISTER_COUNT, .word_size = (int8_t)word_size};

    for (unsigned number = 0; number < X86_REGISTER_COUNT; number++)
        state.registers[number] = x86_first_value(number);
    return state;
}

static struct x86_value read_register(const struct x86_state *state, unsigned number)
{
    return number < X86_REGISTER_COUNT ? state->registers[number] : unknown;
}

/* A stack pointer that is no longer known gets a base of its own, so its slots can be followed. */
static void write_register(struct x86_state *state, unsigned number, struct x86_value value)
{
    if (number == X86_SP && !value.base && state->last_base < UINT8_MAX)
        value.base = ++state->last_base;
    if (number < X86_REGISTER_COUNT)
        state->registers[number] = value;
}

static struct x86_value load(const struct x86_state *state, struct x86_value address)
{
    for (size_t i = 0; i < X86_MAX_STORES; i++)
        if (x86_is_same(state->stores[i].address, address))
            return state->stores[i].value;
    if (!address.base || address.loads == X86_MAX_LOADS)
        return unknown;
    address.offsets[++address.loads] = 0;
    return address;
}

static void store(struct x86_state *state, struct x86_value address, struct x86_value value)
{
    struct x86_store *chosen = NULL;

    for (struct x86_store *slot = state->stores; slot < state->stores + X86_MAX_STORES; slot++)
        if (x86_is_same(slot->address, address) || (!chosen && !slot->address.base))
            chosen = slot;
    if (chosen && address.base)
        *chosen = (struct x86_store){address, value};
}

static void push(struct x86_state *state, struct x86_value value)
{
    write_register(state, X86_SP, moved(state->registers[X86_SP], -state->word_size));
    store(state, state->registers[X86_SP], value);
}

static void pop(struct x86_state *state, unsigned number)
{
    struct x86_value sp = state->registers[X86_SP];
    struct x86_value value = load(state, sp);

    for (size_t i = 0; i < X86_MAX_STORES; i++)
        if (x86_is_same(state->stores[i].address, sp))
            state->stores[i] = (struct x86_store){0};
    write_register(state, X86_SP, moved(sp, state->word_size));
    write_register(state, number, value);
}

/* The register that an ordinary instruction writes. */
static unsigned destination(const struct x86_instruction *instruction)
{
    unsigned opcode = instruction->opcode;
    unsigned extension = instruction->reg & 7;

    if (opcode < 0x38 && (opcode & 5) == 1)
        return opcode & 2 ? instruction->reg : instruction->rm;
    if (opcode < 0x38 && (opcode & 7) == 5)
        return 0;
    if ((opcode >= 0xb8 && opcode <= 0xbf) || (opcode >= 0x91 && opcode <= 0x97) ||
        (opcode >= 0x40 && opcode <= 0x4f))
        return instruction->in_opcode;
    if (((opcode == 0x81 || opcode == 0x83) && extension != 7) ||
        (opcode == 0xf7 && (extension == 2 || extension == 3)) ||
        (opcode == 0xff && extension < 2) || opcode == 0x89 || opcode == 0xc1 || opcode == 0xc7 ||
        opcode == 0xd1 || opcode == 0xd3)
        return instruction->rm;
    if (opcode == 0x63 || opcode == 0x69 || opcode == 0x6b || opcode == 0x87 || opcode == 0x8b ||
        opcode == 0x8d || (opcode & ~0xfU) == X86_MAP_0F + 0x40 || opcode == X86_MAP_0F + 0xaf ||
        (opcode >= X86_MAP_0F + 0xb6 && opcode <= X86_MAP_0F + 0xbf))
        return instruction->reg;
    return X86_NO_REGISTER;
}

/* What it writes there. `address` is that of its memory operand. */
static struct x86_value result(const struct x86_state *state,
                               const struct x86_instruction *instruction, struct x86_value address)
{
    struct x86_value operand = read_register(state, instruction->rm);
    unsigned extension = instruction->reg & 7;

    switch (instruction->is_word_sized ? instruction->opcode : 0) {
    case 0x81:
    case 0x83: /* add, sub */
        return extension == 0   ? moved(operand, instruction->immediate)
               : extension == 5 ? moved(operand, -(int64_t)instruction->immediate)
                                : unknown;
    case 0x89: /* mov */
        return read_register(state, instruction->reg);
    case 0x87: /* xchg */
    case 0x8b:
        return instruction->rm != X86_NO_REGISTER ? operand : load(state, address);
    case 0x8d: /* lea */
        return address;
    default:
        return unknown;
    }
}

void x86_execute(struct x86_state *state, const struct x86_instruction *instruction)
{
    unsigned opcode = instruction->opcode;
    struct x86_value address =
        moved(read_register(state, instruction->base), instruction->displacement);
    struct x86_value source =
        instruction->is_word_sized ? read_register(state, instruction->reg) : unknown;

    if (opcode >= 0x50 && opcode <= 0x57) {
        push(state, read_register(state, instruction->in_opcode));
    } else if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c || opcode == 0xe8 ||
               (opcode == 0xff && (instruction->reg & 7) == 6)) {
        push(state, unknown); /* a call here is one of the next instruction, to read the pc */
    } else if (opcode >= 0x58 && opcode <= 0x5f) {
        pop(state, instruction->in_opcode);
    } else if (opcode == 0x8f || opcode == 0x9d) {
        pop(state, instruction->rm);
    } else if (opcode == 0xc9) { /* leave */
        write_register(state, X86_SP, state->registers[X86_BP]);
        pop(state, X86_BP);
    } else {
        write_register(state, destination(instruction), result(state, instruction, address));
        if (opcode == 0x87)
            write_register(state, instruction->rm, source);
        if (opcode == 0x87 || opcode == 0x89)
            store(state, address, source);
    }
}
