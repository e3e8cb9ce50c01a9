#include "symbolize/unwind/arm/ehabi.h"

#define INDEX_ENTRY_SIZE 8
#define CANNOT_UNWIND 1
#define IS_COMPACT 0x80000000U
#define FINISH 0xb0

/* Opcodes are packed into words, the first in the most significant byte. */
struct ehabi_program {
    struct cursor rest;
    uint32_t word;
    unsigned bytes_in_word;
};

/* While it runs, places on the stack are offsets from the CFA's register. */
struct ehabi_state {
    struct arm_frame frame;
    uint32_t popped;
    uint32_t vsp;
    bool has_loaded_sp; /* later pops would go through that pointer, which no rule can say */
};

static uint32_t relative_address(uint32_t place, uint32_t word)
{
    return place + (((word & 0x7fffffff) ^ 0x40000000) - 0x40000000);
}

/* Gives the address of the second word of the last entry that starts at or before `address`. */
static bool find_entry(const struct arm_span *index, uint32_t address, uint32_t *place)
{
    uint32_t low = 0, high = index->size / INDEX_ENTRY_SIZE;

    while (low < high) {
        uint32_t middle = low + (high - low) / 2, at = index->start + middle * INDEX_ENTRY_SIZE;

        if ((relative_address(at, arm_span_read(index, at, 4)) & ~1U) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    *place = index->start + low * INDEX_ENTRY_SIZE - 4;
    return low > 0;
}

static bool open_program(struct cursor entry, struct ehabi_program *program)
{
    uint32_t word = cursor_u32(&entry), more_words = 0;
    unsigned bytes = 3;

    if (!(word & IS_COMPACT)) {
        /* After its own address, every personality routine in use has this layout. */
        word = cursor_u32(&entry);
        more_words = word >> 24;
    } else if (word >> 24 == 0x81 || word >> 24 == 0x82) {
        more_words = word >> 16 & 0xff;
        bytes = 2;
    } else if (word >> 24 != 0x80) {
        return false;
    }
    *program = (struct ehabi_program){cursor_split(&entry, 4 * more_words), word, bytes};
    return !entry.failed;
}

static bool has_more(const struct ehabi_program *program)
{
    return program->bytes_in_word || program->rest.left;
}

static uint8_t next_byte(struct ehabi_program *program)
{
    if (!program->bytes_in_word) {
        program->word = cursor_u32(&program->rest);
        program->bytes_in_word = 4;
    }
    return (uint8_t)(program->word >> 8 * --program->bytes_in_word);
}

static bool pop(struct ehabi_state *state, uint32_t registers)
{
    for (uint32_t left = registers; left; left &= left - 1) {
        state->frame.caller[__builtin_ctz(left)] =
            (struct arm_place){ARM_ON_STACK, (int32_t)state->vsp};
        state->vsp += 4;
    }
    state->popped |= registers;
    state->has_loaded_sp = registers & ARM_BIT(ARM_SP);
    return registers;
}

static bool take_vsp_from(struct ehabi_state *state, unsigned number)
{
    if (number == ARM_SP || number == ARM_PC)
        return false;
    if (state->popped & ARM_BIT(number)) {
        state->frame.caller[ARM_SP] = state->frame.caller[number];
        state->has_loaded_sp = true;
        return true;
    }
    state->frame.cfa_register = number;
    state->vsp = 0;
    return !state->popped;
}

static bool skip(struct ehabi_state *state, uint32_t bytes)
{
    state->vsp += bytes;
    return true;
}

static bool skip_far(struct ehabi_state *state, struct ehabi_program *program)
{
    uint32_t words = 0;

    for (unsigned shift = 0; shift < 28; shift += 7) {
        uint8_t byte = next_byte(program);

        words |= (uint32_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return skip(state, 0x204 + 4 * words);
    }
    return false;
}

static bool run_long_opcode(struct ehabi_state *state, struct ehabi_program *program,
                            uint8_t opcode)
{
    uint8_t operand;

    if (opcode == 0xb2)
        return skip_far(state, program);
    operand = next_byte(program);
    switch (opcode) {
    case 0xb1:
        return operand <= 0xf && pop(state, operand);
    case 0xb3: /* VFP registers, stored with a format word */
        return skip(state, 8 * (operand & 0xfU) + 12);
    case 0xc6: /* iWMMXt data registers */
    case 0xc8:
    case 0xc9:
        return skip(state, 8 * (operand & 0xfU) + 8);
    case 0xc7: /* iWMMXt control registers */
        return operand && operand <= 0xf && skip(state, 4 * __builtin_popcount(operand));
    default:
        return false;
    }
}

static bool run_opcode(struct ehabi_state *state, struct ehabi_program *program, uint8_t opcode)
{
    uint32_t count = (opcode & 7U) + 1, distance = 4 * (opcode & 0x3fU) + 4;

    if (opcode < 0x80)
        return skip(state, opcode < 0x40 ? distance : -distance);
    if (opcode < 0x90)
        return pop(state, (opcode & 0xfU) << 12 | (uint32_t)next_byte(program) << 4);
    if (opcode < 0xa0)
        return take_vsp_from(state, opcode & 0xf);
    if (opcode < 0xb0)
        return pop(state, (ARM_BIT(count) - 1) << 4 | (opcode & 8 ? ARM_BIT(ARM_LR) : 0));
    if (opcode >= 0xb8 && opcode <= 0xbf)
        return skip(state, 8 * count + 4);
    if ((opcode >= 0xc0 && opcode <= 0xc5) || (opcode >= 0xd0 && opcode <= 0xd7))
        return skip(state, 8 * count);
    return run_long_opcode(state, program, opcode);
}

static bool run_program(struct ehabi_program *program, struct arm_frame *frame)
{
    struct ehabi_state state = {.frame = arm_frame_at_entry()};
    uint8_t opcode;

    while (has_more(program) && (opcode = next_byte(program)) != FINISH)
        if (state.has_loaded_sp || !run_opcode(&state, program, opcode))
            return false;

    *frame = state.frame;
    frame->cfa_offset = (int32_t)state.vsp;
    for (unsigned number = 0; number < ARM_REGISTER_COUNT; number++)
        if (frame->caller[number].kind == ARM_ON_STACK)
            frame->caller[number].where = (int32_t)(frame->caller[number].where - state.vsp);
    if ((state.popped & (ARM_BIT(ARM_LR) | ARM_BIT(ARM_PC))) == ARM_BIT(ARM_LR)) {
        frame->caller[ARM_PC] = frame->caller[ARM_LR];
        frame->caller[ARM_LR] = (struct arm_place){ARM_LOST, 0};
    }
    return !program->rest.failed;
}

bool arm_ehabi_frame(const struct arm_ehabi *tables, uint32_t address, struct arm_frame *frame)
{
    struct ehabi_program program;
    struct cursor entry;
    uint32_t place, word;

    if (!find_entry(&tables->index, address & ~1U, &place))
        return false;
    word = arm_span_read(&tables->index, place, 4);
    if (word == CANNOT_UNWIND)
        return false;
    entry = arm_span_at(&tables->index, place);
    if (word & IS_COMPACT)
        entry = cursor_split(&entry, 4);
    else
        entry = arm_span_at(&tables->segment, relative_address(place, word));
    return open_program(entry, &program) && run_program(&program, frame);
}
