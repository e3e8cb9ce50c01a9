#include "symbolize/names/reach.h"

#include "symbolize/unwind/arm/decode.h"
#include "symbolize/x86/decode.h"

#define LONGEST_FUNCTION (128 << 10)

/* Where control can go after one instruction. Positions count from the function's start. */
struct reached_place {
    uint32_t length; /* 0 for what is no instruction */
    bool falls_through, jumps, jumps_indirectly;
    int64_t target;
};

struct function_code {
    struct cursor bytes;
    uint64_t address;
    enum arch arch;
    bool is_thumb;
};

static struct reached_place step_x86(const struct function_code *code, uint32_t at)
{
    struct cursor bytes = cursor_from(code->bytes, at);
    struct x86_instruction instruction;

    if (!x86_decode(bytes.at, bytes.left, code->arch == ARCH_X86_64, &instruction))
        return (struct reached_place){0};

    unsigned opcode = instruction.opcode;
    bool always_jumps = opcode == 0xe9 || opcode == 0xeb;
    bool may_jump = (opcode & ~0xfU) == 0x70 || (opcode & ~0xfU) == (X86_MAP_0F | 0x80) ||
                    (opcode & ~3U) == 0xe0; /* jcc, short and near; loop and jrcxz */
    bool is_indirect = opcode == 0xff && (instruction.reg & 6) == 4;
    bool stops = opcode == 0xc2 || opcode == 0xc3 || opcode == 0xcc || opcode == 0xf4 ||
                 opcode == (X86_MAP_0F | 0x0b); /* ret, int3, hlt and ud2 */

    return (struct reached_place){.length = instruction.length,
                                  .falls_through = !always_jumps && !is_indirect && !stops,
                                  .jumps = always_jumps || may_jump,
                                  .jumps_indirectly = is_indirect,
                                  .target =
                                      (int64_t)at + instruction.length + instruction.immediate};
}

static struct arm_span arm_span_of(const struct function_code *code)
{
    return (struct arm_span){code->bytes.at, (uint32_t)code->address, (uint32_t)code->bytes.left};
}

static struct reached_place step_arm(const struct function_code *code, uint32_t at)
{
    struct arm_span span = arm_span_of(code);
    uint32_t address = (span.start + at) | code->is_thumb;
    struct arm_instruction instruction = arm_decode(&span, address);
    bool writes_pc = arm_registers_written(&instruction) & ARM_BIT(ARM_PC);
    bool returns = (instruction.operation == ARM_ADD_CONSTANT && instruction.rn == ARM_LR) ||
                   (instruction.operation == ARM_LOAD && instruction.rn == ARM_SP);
    bool is_table = instruction.operation == ARM_TABLE_BRANCH;
    struct reached_place step = {.length = instruction.operation == ARM_TRAP ? 0 : instruction.size,
                                 .falls_through = !arm_ends_flow(&instruction) && !is_table,
                                 .jumps = instruction.operation == ARM_BRANCH,
                                 .jumps_indirectly = is_table || (writes_pc && !returns),
                                 .target = (int64_t)(instruction.constant & ~1U) - span.start};

    /* An IT block may be skipped, even if it ends in a return: that counts as a jump past it. */
    if (instruction.operation == ARM_IF_THEN) {
        step.jumps = true;
        step.target = at + instruction.size;
        for (unsigned mask = instruction.constant & 15; mask; mask = mask << 1 & 15)
            step.target += arm_decode(&span, (span.start + (uint32_t)step.target) | 1).size;
    }
    return step;
}

static int64_t signed_field(uint32_t word, unsigned shift, unsigned bits)
{
    int64_t sign = INT64_C(1) << (bits - 1);

    return (((word >> shift) & (2 * sign - 1)) ^ sign) - sign;
}

static struct reached_place step_aarch64(const struct function_code *code, uint32_t at)
{
    struct cursor bytes = cursor_from(code->bytes, at);
    uint32_t word = cursor_u32(&bytes);
    struct reached_place step = {.length = word ? 4 : 0, .falls_through = true, .jumps = true};

    if ((word & 0xfc000000) == 0x14000000) { /* b */
        step.target = at + 4 * signed_field(word, 0, 26);
        step.falls_through = false;
    } else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) {
        step.target = at + 4 * signed_field(word, 5, 19); /* b.cond, cbz and cbnz */
    } else if ((word & 0x7e000000) == 0x36000000) {
        step.target = at + 4 * signed_field(word, 5, 14); /* tbz and tbnz */
    } else {
        step.jumps = false;
        step.jumps_indirectly = (word & 0xfeff0000) == 0xd61f0000;                        /* br */
        step.falls_through = !step.jumps_indirectly && (word & 0xffff0000) != 0xd65f0000; /* ret */
    }
    return step;
}

static struct reached_place step_at(const struct function_code *code, uint32_t at)
{
    switch (code->arch) {
    case ARCH_X86_64:
    case ARCH_X86_32:
        return step_x86(code, at);
    case ARCH_ARM:
        return step_arm(code, at);
    case ARCH_AARCH64:
        return step_aarch64(code, at);
    default:
        return (struct reached_place){0};
    }
}

/* Sets lengths[N] for each instruction that is reached at position N. Returns 0 or -ENOMEM. */
static int mark_reached(const struct function_code *code, uint8_t *lengths, bool *jumps_indirectly)
{
    VEC(uint32_t) pending = {0};
    int result = vec_push(&pending, 0);

    while (!result && pending.count) {
        for (uint32_t at = pending.items[--pending.count]; at < code->bytes.left && !lengths[at];) {
            struct reached_place step = step_at(code, at);

            if (!step.length || step.length > code->bytes.left - at)
                break;
            lengths[at] = (uint8_t)step.length;
            *jumps_indirectly |= step.jumps_indirectly;
            if (step.jumps && (uint64_t)step.target < code->bytes.left)
                result |= vec_push(&pending, (uint32_t)step.target);
            if (step.falls_through)
                at += step.length;
        }
    }
    vec_free(&pending);
    return result;
}

int reach_follow(struct reach *reach, const struct image *image)
{
    struct function_code code = {image_bytes_at(image, reach->start), reach->start, image->arch,
                                 reach->is_thumb};
    size_t end = 0;

    if (code.bytes.left > reach->limit - reach->start)
        code.bytes.left = (size_t)(reach->limit - reach->start);
    if (code.bytes.left > LONGEST_FUNCTION)
        code.bytes.left = LONGEST_FUNCTION;
    if (code.arch == ARCH_ARM && !reach->mode_is_known) {
        struct arm_span span = arm_span_of(&code);

        code.is_thumb = arm_instruction_set_evidence(&span, span.start) <= 0;
    }

    uint8_t *lengths = calloc(code.bytes.left + 1, 1);
    int result = lengths ? mark_reached(&code, lengths, &reach->jumps_indirectly) : -ENOMEM;
    for (size_t at = 0; !result && at < code.bytes.left; at++) {
        if (at > end && at - end > reach->longest_gap)
            break;
        if (lengths[at])
            end = at + lengths[at];
    }
    free(lengths);
    reach->end = reach->start + end;
    return result;
}
