#include "symbolize/unwind/arm/embedded_data.h"

#define LITERAL_REACH 4104U  /* of a load, from its own address */
#define TABLE_REACH 0x20000U /* of a case, from its table */
#define MOST_CASES 4096U
#define CASES_IF_UNCHECKED 4U /* no compiler makes a table for fewer */

/* A quick test that passes every pc-relative load and adr, to spare most of the decoding. */
static bool may_refer_to_literal(uint32_t halfword, bool is_thumb)
{
    if (is_thumb && halfword < 0xe800)
        return (halfword & 0xf800) == 0x4800 || (halfword & 0xf800) == 0xa000;
    if ((halfword & 0xf) != ARM_PC)
        return false;
    /* Branches, and Thumb's moves, often have the same bits where the base register would be. */
    if (!is_thumb)
        return (halfword & 0x0e00) != 0x0a00;
    return (halfword & 0xfe00) == 0xf800 || (halfword & 0xfb00) == 0xe900 ||
           (halfword & 0xfb50) == 0xf200;
}

static void mark(struct arm_literals *literals, uint32_t address)
{
    uint32_t word = (address - literals->window_start) / 4;

    if (word < ARM_LITERAL_WINDOW / 4)
        literals->bits[word / 8] |= 1U << word % 8;
}

static bool is_marked(const struct arm_literals *literals, uint32_t address)
{
    uint32_t word = (address - literals->window_start) / 4;

    return word < ARM_LITERAL_WINDOW / 4 && (literals->bits[word / 8] >> word % 8 & 1);
}

static void scan(struct arm_literals *literals, const struct arm_span *code, uint32_t start,
                 uint32_t end)
{
    bool is_thumb = start & 1;
    uint32_t size = is_thumb ? 2 : 4;
    struct cursor cursor = arm_span_at(code, start & ~1U);

    for (uint32_t at = start; at < end && !cursor.failed; at += size) {
        uint32_t halfword = is_thumb ? cursor_u16(&cursor) : cursor_u32(&cursor) >> 16;
        struct arm_instruction instruction;

        if (!may_refer_to_literal(halfword, is_thumb) || is_marked(literals, at))
            continue;
        instruction = arm_decode(code, at);
        if ((instruction.operation == ARM_LOAD_LITERAL ||
             instruction.operation == ARM_SET_ADDRESS) &&
            (!is_thumb || arm_starts_thumb_instruction(code, at))) {
            mark(literals, instruction.constant);
            if (instruction.width == 8)
                mark(literals, instruction.constant + 4);
        }
    }
}

/* Makes sure that everything which can refer forward to `address` has been scanned. */
static void scan_before(struct arm_literals *literals, const struct arm_span *code,
                        uint32_t address)
{
    uint32_t room = (address - code->start) & ~3U;
    uint32_t start = address - (room < LITERAL_REACH ? room : LITERAL_REACH);

    if (literals->scanned_start == literals->scanned_end ||
        ((literals->scanned_start ^ address) & 1) ||
        start - literals->window_start > ARM_LITERAL_WINDOW - 2 * LITERAL_REACH) {
        memset(literals->bits, 0, sizeof(literals->bits));
        literals->window_start = (address & ~3U) - ARM_LITERAL_WINDOW / 2;
        literals->scanned_start = literals->scanned_end = start;
    }
    if (start < literals->scanned_start) {
        scan(literals, code, start, literals->scanned_start);
        literals->scanned_start = start;
    }
    if (address > literals->scanned_end) {
        scan(literals, code, literals->scanned_end, address);
        literals->scanned_end = address;
    }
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
    if (address & 2)
        return false;
    scan_before(literals, code, address);
    return is_marked(literals, address);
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
