#include "symbolize/unwind/arm/decode.h"

#include "symbolize/unwind/arm/encoding.h"

static bool is_wide_prefix(uint32_t halfword)
{
    return halfword >= 0xe800;
}

struct arm_instruction arm_decode(const struct arm_span *code, uint32_t address)
{
    uint32_t offset = (address & ~1U) - code->start, first = arm_span_read(code, address & ~1U, 2);
    bool is_thumb = address & 1, is_narrow = is_thumb && !is_wide_prefix(first);
    uint32_t second = is_narrow ? 0 : arm_span_read(code, (address & ~1U) + 2, 2);
    struct arm_instruction instruction;

    if (offset >= code->size || code->size - offset < (is_narrow ? 2U : 4U) || (address & 3) == 2)
        instruction = plain(ARM_TRAP, 0);
    else if (is_narrow)
        instruction = arm_decode_narrow_thumb(first, address + 3);
    else if (is_thumb)
        instruction = arm_decode_wide_thumb(first << 16 | second, address + 3);
    else
        instruction = arm_decode_a32(second << 16 | first, address + 8);
    instruction.size = is_narrow ? 2 : 4;
    return instruction;
}

static bool is_call_of_size(const struct arm_span *code, uint32_t address, unsigned size)
{
    struct arm_instruction instruction = arm_decode(code, address);

    return instruction.operation == ARM_CALL && instruction.size == size;
}

bool arm_follows_call(const struct arm_span *code, uint32_t return_address)
{
    const uint32_t mov_lr_pc = 0x01a0e00f;
    struct arm_instruction jump;

    if (is_call_of_size(code, return_address - 4, 4))
        return true;
    if (return_address & 1)
        return is_call_of_size(code, return_address - 2, 2);

    /* Code for cores without blx sets lr by hand. */
    jump = arm_decode(code, return_address - 4);
    return field(arm_span_read(code, return_address - 8, 4), 27, 0) == mov_lr_pc &&
           flag(arm_registers_written(&jump), ARM_PC);
}

/*
 * A halfword that cannot begin a wide instruction always ends an instruction. From the last such
 * halfword onward, the others come in pairs.
 */
bool arm_starts_thumb_instruction(const struct arm_span *code, uint32_t address)
{
    const unsigned longest_run = 64;
    unsigned run = 0;

    address &= ~1U;
    while (run < longest_run && is_wide_prefix(arm_span_read(code, address - 2 * run - 2, 2)))
        run++;
    return run % 2 == 0;
}

uint32_t arm_previous_instruction(const struct arm_span *code, uint32_t address)
{
    return (address & 1) && arm_starts_thumb_instruction(code, address - 2) ? address - 2
                                                                            : address - 4;
}

bool arm_is_in_it_block(const struct arm_span *code, uint32_t address)
{
    for (int distance = 1; (address & 1) && distance <= 4; distance++) {
        struct arm_instruction before;

        address = arm_previous_instruction(code, address);
        before = arm_decode(code, address);
        if (before.operation == ARM_IF_THEN)
            return distance <= 4 - __builtin_ctz(before.constant);
    }
    return false;
}

/* ldr pc, [ip, #N]! or add pc, ip, pc, in either order. */
static bool is_jump_of_stub(uint32_t word)
{
    return word >> 12 == 0xe5bcf || word == 0xe08cf00f || word == 0xe08ff00c;
}

/*
 * Roughly the logarithm of how much more often an aligned word looks like this in ARM code than in
 * Thumb code. Most ARM instructions begin with the condition 0xe. In Thumb that is a rare far
 * branch (0xe1 to 0xe6), a common near one (0xe0, 0xe7), or a prefix that both sets use alike.
 */
static int word_evidence(const struct arm_span *code, uint32_t address)
{
    uint32_t word = arm_span_read(code, address, 4), previous = arm_span_read(code, address - 4, 4);
    unsigned top = field(word, 31, 24), next = field(word, 23, 16);
    bool is_near_branch = field(top, 3, 0) == 0xa && (next == 0 || next == 0xff);
    bool is_thumb_vector = (field(word, 15, 8) & 0xef) == 0xef && field(top, 3, 1) != 5;

    if (word == 0xe12fff1e || is_jump_of_stub(word)) /* the first is bx lr */
        return 10;
    if ((word & 0xffffffd0) == 0xe12fff10) /* bx or blx */
        return 4;
    if (is_thumb_vector && top >> 4 != 0xf)
        return -3;
    if (top >= 0xe1 && top <= 0xe6)
        return 4;
    /* Under cs and ls, a short forward branch is Thumb's cmp with 0, or its load from sp. */
    if (is_near_branch && top < 0xf0)
        return (top >> 4 == 2 || top >> 4 == 9) && !next ? -1 : 3;
    if (top >= 0xec && top <= 0xee)
        return 0;
    if (top >= 0xe0 && top <= 0xeb)
        return 1;
    if (top >= 0xf2 && top <= 0xf5)
        return 0;
    if (next == 0 && top == 0) /* more likely a literal than either */
        return 0;
    if (field(top, 3, 0) >= 1 && field(top, 3, 0) <= 3 && (next & 0xef) == 0xa0) /* movcc */
        return 2;
    if (top < 0xe0 && (word == arm_span_read(code, address - 8, 4) ||
                       word == arm_span_read(code, address + 8, 4)))
        return 2; /* a loop unrolled under a condition, as in memset */
    /* Conditional instructions come in runs of one kind and one condition. */
    return top < 0xe0 && field(word, 31, 26) == field(previous, 31, 26) && field(word, 11, 8) == 0
               ? 1
               : -2;
}

/* pop {..., pc} or bx lr, in either half; but an ARM branch's offset can look like anything. */
static bool holds_thumb_return(uint32_t word)
{
    uint32_t low = field(word, 15, 0), high = field(word, 31, 16);

    return high >> 8 == 0xbd || high == 0x4770 ||
           (high >> 9 != 0x75 && (low >> 8 == 0xbd || low == 0x4770));
}

/* Linkers let Thumb code branch to an ARM stub through a bx pc, with a nop or a branch after it. */
static bool is_thumb_entry_of_stub(uint32_t word)
{
    return word == 0x46c04778 || word == 0xe7fd4778;
}

/* A push of the pc is an APCS prologue, whose first instruction is the mov ip, sp before it. */
static bool may_begin_function(const struct arm_instruction *instruction, uint32_t word)
{
    const uint32_t mov_ip_sp = 0xe1a0c00d;

    return word == mov_ip_sp ||
           (arm_is_push(instruction) && !(instruction->list & ARM_BIT(ARM_PC)));
}

/*
 * The neighbours may be literals, or a function in the other set, so this reads only words that
 * would run along with the one at `address` if it were ARM.
 */
int arm_instruction_set_evidence(const struct arm_span *code, uint32_t address)
{
    const int certain = 24, words_ahead = 24, words_behind = 4;
    uint32_t at = address;
    int evidence = 0, behind = 0;
    bool follows_push = false;

    if ((address & 2) || is_thumb_entry_of_stub(arm_span_read(code, address, 4)))
        return -certain;
    if (is_thumb_entry_of_stub(arm_span_read(code, address - 4, 4)))
        return certain;
    for (int i = 0; i < words_ahead && evidence > -certain && evidence < certain; i++) {
        struct arm_instruction instruction = arm_decode(code, at);

        if (instruction.operation == ARM_TRAP || holds_thumb_return(arm_span_read(code, at, 4))) {
            evidence -= ARM_CLEAR_EVIDENCE;
            break;
        }
        if (i && !follows_push && may_begin_function(&instruction, arm_span_read(code, at, 4)))
            break;
        follows_push = arm_is_push(&instruction);
        evidence += word_evidence(code, at);
        if (instruction.operation == ARM_CALL && evidence >= ARM_CLEAR_EVIDENCE)
            break;
        if (!arm_ends_flow(&instruction))
            at += 4;
        else if (instruction.operation == ARM_BRANCH)
            at = instruction.constant;
        else
            break;
    }
    for (int i = 1; i <= words_behind; i++)
        behind += word_evidence(code, address - 4 * i);
    /* No pc points into the middle of an instruction; but a literal before it can look like one. */
    return evidence + behind / 2 + (arm_starts_thumb_instruction(code, address) ? 0 : 6);
}
