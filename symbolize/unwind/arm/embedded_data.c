#include "symbolize/unwind/arm/embedded_data.h"

#define TABLE_REACH 0x20000U /* of a case, from its table */
#define MOST_CASES 4096U
#define CASES_IF_UNCHECKED 4U /* no compiler makes a table for fewer */

/* A quick test that passes every wide pc-relative load and adr, to spare most of the decoding. */
static bool may_refer_to_literal(uint32_t halfword, bool is_thumb)
{
    /* Branches, and Thumb's moves, often have the same bits where the base register would be. */
    if (!is_thumb)
        return (halfword & 0xf) == ARM_PC && (halfword & 0x0e00) != 0x0a00;
    return (halfword & 0xfe0f) == 0xf80f || (halfword & 0xfb0f) == 0xe90f ||
           (halfword & 0xfb5f) == 0xf20f;
}

static bool is_marked(const struct arm_literal_block *block, uint32_t address)
{
    uint32_t word = (address - (block->tag & ~3U)) / 4;

    return word / 8 < sizeof(block->words) && (block->words[word / 8] >> word % 8 & 1);
}

static void mark(struct arm_literal_block *block, uint32_t address)
{
    uint32_t word = (address - (block->tag & ~3U)) / 4;

    if (word / 8 < sizeof(block->words))
        block->words[word / 8] |= 1U << word % 8;
}

static void mark_literal_of(struct arm_literal_block *block, const struct arm_span *code,
                            uint32_t at)
{
    struct arm_instruction instruction;

    if (is_marked(block, at) || ((at & 1) && !arm_starts_thumb_instruction(code, at)))
        return;
    instruction = arm_decode(code, at);
    if ((instruction.operation != ARM_LOAD_LITERAL && instruction.operation != ARM_SET_ADDRESS) ||
        instruction.constant <= at)
        return;
    mark(block, instruction.constant);
    if (instruction.width == 8)
        mark(block, instruction.constant + 4);
}

/* Most of the time of a short recording can go here, so the loop tests each halfword only once. */
static void scan(struct arm_literal_block *block, const struct arm_span *code)
{
    enum {
        NARROW = 1,
        WIDE
    };
    static const uint8_t thumb_kinds[256] = {
        [0x48] = NARROW, NARROW,        NARROW,        NARROW,        NARROW,        NARROW,
        NARROW,          NARROW, /* ldr */
        [0xa0] = NARROW, NARROW,        NARROW,        NARROW,        NARROW,        NARROW,
        NARROW,          NARROW, /* adr */
        [0xe9] = WIDE,   [0xed] = WIDE, [0xf2] = WIDE, [0xf6] = WIDE, [0xf8] = WIDE, [0xf9] = WIDE};
    uint32_t first = block->tag & ~3U, start = first > code->start ? first : code->start & ~3U;
    struct cursor cursor = arm_span_at(code, start);
    size_t wanted = ARM_BLOCK_SIZE - (start - first);
    size_t size =
        start - first >= ARM_BLOCK_SIZE ? 0 : (cursor.left < wanted ? cursor.left : wanted) & ~1U;
    const uint8_t *bytes = cursor_take(&cursor, size);

    for (size_t i = 2; !(block->tag & 1) && i < size; i += 4)
        if (may_refer_to_literal(bytes[i] | bytes[i + 1] << 8, false))
            mark_literal_of(block, code, start + i - 2);
    for (size_t i = 1; (block->tag & 1) && i < size; i += 2) {
        unsigned kind = thumb_kinds[bytes[i]];

        if (kind && (kind == NARROW || may_refer_to_literal(bytes[i - 1] | bytes[i] << 8, true)))
            mark_literal_of(block, code, start + i);
    }
}

static bool is_literal(struct arm_literals *literals, const struct arm_span *code, uint32_t address)
{
    uint32_t lowest =
        address - code->start > ARM_LITERAL_REACH ? address - ARM_LITERAL_REACH : code->start;

    for (uint32_t number = address / ARM_BLOCK_SIZE + 1; number-- > lowest / ARM_BLOCK_SIZE;) {
        struct arm_literal_block *block = &literals->blocks[number % ARM_CACHED_BLOCKS];
        uint32_t tag = number * ARM_BLOCK_SIZE + 2 + (address & 1);

        if (block->tag != tag) {
            *block = (struct arm_literal_block){.tag = tag};
            scan(block, code);
        }
        if (is_marked(block, address))
            return true;
    }
    return false;
}

bool arm_literals_follow(struct arm_literals *literals, const struct arm_span *code,
                         uint32_t address)
{
    const int most_padding = 3;

    for (int i = 0; i < most_padding; i++) {
        struct arm_instruction instruction = arm_decode(code, address);

        if (instruction.operation != ARM_NOTHING)
            break;
        address += instruction.size;
    }
    return !(address & 2) && address - code->start < code->size &&
           is_literal(literals, code, address);
}

static bool is_near(uint32_t a, uint32_t b)
{
    return a - b + TABLE_REACH < 2 * TABLE_REACH;
}

bool arm_indexes_pc(const struct arm_span *code, uint32_t address)
{
    const uint32_t add_pc_pc_rm = 0x008ff000, ldr_pc_pc_rm = 0x079ff000;
    uint32_t form = arm_span_read(code, address, 4) & 0x0ffff010;

    return !(address & 1) && (form == add_pc_pc_rm || form == ldr_pc_pc_rm);
}

/* Whether an adr shortly before `address` takes the address of `table`. */
static bool refers_to(const struct arm_span *code, uint32_t address, uint32_t table)
{
    const int farthest_adr = 8;

    for (int i = 0; i < farthest_adr; i++) {
        struct arm_instruction instruction;

        address = arm_previous_instruction(code, address);
        instruction = arm_decode(code, address);
        if (instruction.operation == ARM_SET_ADDRESS && (instruction.constant | 1) == (table | 1))
            return true;
    }
    return false;
}

static enum arm_table_kind kind_of_words(const struct arm_span *code, uint32_t start)
{
    uint32_t first = arm_span_read(code, start & ~1U, 4);

    if (is_near(first, start) && start >= 2 * TABLE_REACH)
        return ARM_ADDRESSES;
    if (is_near(first, 0))
        return first > start / 2 && (int32_t)first > 0 ? ARM_ADDRESSES : ARM_WORD_OFFSETS;
    if (is_near(first, start))
        return ARM_ADDRESSES;
    return arm_decode(code, start).operation == ARM_BRANCH ? ARM_BRANCHES : ARM_NO_TABLE;
}

/* From the check of the index before the jump at `address`, or 0 if there seems to be none. */
static uint32_t count_cases(const struct arm_span *code, uint32_t address)
{
    const unsigned farthest_check = 12, if_higher = 8, if_lower_or_same = 9;
    unsigned condition = arm_decode(code, address).condition;

    for (unsigned i = 0; i < farthest_check; i++) {
        struct arm_instruction instruction;

        address = arm_previous_instruction(code, address);
        instruction = arm_decode(code, address);
        if (instruction.operation == ARM_COMPARE && condition != ARM_ALWAYS)
            return condition == if_higher || condition == if_lower_or_same
                       ? instruction.constant + 1
                       : 0;
        if (instruction.operation == ARM_BRANCH && condition == ARM_ALWAYS)
            condition = instruction.condition;
    }
    return 0;
}

static uint32_t entry_size(enum arm_table_kind kind)
{
    return kind == ARM_BYTE_OFFSETS ? 1 : kind == ARM_HALFWORD_OFFSETS ? 2 : 4;
}

struct arm_table arm_table_of(const struct arm_span *code, uint32_t address,
                              const struct arm_instruction *jump)
{
    uint32_t start = address + jump->size, count;
    enum arm_table_kind kind = ARM_NO_TABLE;

    if (jump->operation == ARM_TABLE_BRANCH) {
        kind = jump->width == 1 ? ARM_BYTE_OFFSETS : ARM_HALFWORD_OFFSETS;
    } else {
        start += start & 2;
        /* An ARM jump that indexes the pc itself skips one word, for the default case. */
        if (arm_indexes_pc(code, address))
            kind = kind_of_words(code, start += 4);
        else if (refers_to(code, address, start))
            kind = kind_of_words(code, start);
    }
    if (kind == ARM_NO_TABLE)
        return (struct arm_table){0};
    count = count_cases(code, address);
    if (!count || count > MOST_CASES)
        count = CASES_IF_UNCHECKED;
    return (struct arm_table){kind, start, start, start + count * entry_size(kind)};
}

static uint32_t read_case(struct arm_table *table, const struct arm_span *code)
{
    uint32_t at = table->next, set = table->start & 1;
    size_t width = entry_size(table->kind);
    uint32_t entry = arm_span_read(code, at - set, width);
    struct arm_instruction branch;

    table->next += width;
    switch (table->kind) {
    case ARM_WORD_OFFSETS:
        return (table->start - set + entry) | set;
    case ARM_ADDRESSES:
        return entry | set;
    case ARM_BRANCHES:
        branch = arm_decode(code, at);
        return branch.operation == ARM_BRANCH && branch.size == 4 ? branch.constant : at;
    default:
        return table->start + 2 * entry;
    }
}

bool arm_table_next(struct arm_table *table, const struct arm_span *code, uint32_t *target)
{
    if (table->kind == ARM_NO_TABLE || table->next >= table->end)
        return false;
    *target = read_case(table, code);
    if (!is_near(*target, table->start) || (*target >= table->start && *target < table->next))
        return false;
    if (*target > table->start && *target < table->end)
        table->end = *target;
    return true;
}
