/*
 * ARM's unwind index is too coarse to tell stripped functions apart: plain C has no entries of its
 * own, and linkers merge neighbours that unwind alike. So one sweep over the code adds each target
 * of a call, and each push of lr that has no such start just before it. A wrong guess splits an
 * unnamed function in two.
 */
#include "symbolize/unwind_ranges.h"

#define EXIDX_ENTRY_BYTES 8
#define LONGEST_LEAD_IN 48 /* from a function's start to its push */
#define THUMB_RETURN 0x4770
#define ARM_RETURN 0xe12fff1e
#define ARM_ALWAYS 0xe /* the condition of nearly every ARM instruction */

enum mark {
    MARK_START = 1,
    MARK_PUSH = 2,
    MARK_RETURN = 4,
};

struct sweep {
    struct cursor code;
    uint32_t address;
    uint8_t *marks; /* one for each two bytes of code */
};

static void mark(struct sweep *sweep, uint32_t address, enum mark kind)
{
    if (address - sweep->address < sweep->code.left)
        sweep->marks[(address - sweep->address) / 2] |= kind;
}

static uint32_t sign_extended(uint32_t value, unsigned bits)
{
    uint32_t sign = 1U << (bits - 1);

    return ((value & (2 * sign - 1)) ^ sign) - sign;
}

bool arm_looks_like_thumb(struct cursor code, uint64_t address)
{
    unsigned unconditional = 0;

    for (int i = 0; i < 4; i++)
        unconditional += cursor_u32(&code) >> 28 == ARM_ALWAYS;
    return address % 4 || unconditional < 3;
}

static void mark_arm(struct sweep *sweep, uint32_t address, uint32_t instruction)
{
    uint32_t target = address + 8 + sign_extended(instruction << 2, 26);

    if ((instruction & 0xffff4000) == 0xe92d4000 || instruction == 0xe52de004)
        mark(sweep, address, MARK_PUSH);
    else if (instruction == ARM_RETURN)
        mark(sweep, address, MARK_RETURN);
    else if (instruction >> 24 == 0xeb)
        mark(sweep, target, MARK_START);
}

/* Returns the instruction's size. */
static unsigned mark_thumb(struct sweep *sweep, uint32_t address, uint32_t first, uint32_t second)
{
    if (first >> 8 == 0xb5 || (first == 0xe92d && (second & 0xe000) == 0x4000))
        mark(sweep, address, MARK_PUSH);
    else if (first == THUMB_RETURN)
        mark(sweep, address, MARK_RETURN);
    /* bl or blx within 4 MB, unless it is a small negative constant among the code. */
    if (first >> 11 == 0x1e && (second & 0xe800) == 0xe800 && second < 0xfffe) {
        uint32_t target = address + 4 + sign_extended(first << 12 | (second & 0x7ff) << 1, 23);

        mark(sweep, second & 0x1000 ? target : target & ~3U, MARK_START);
    }
    return first >= 0xe800 ? 4 : 2;
}

static void mark_code(struct sweep *sweep)
{
    uint32_t address = sweep->address;

    for (struct cursor at = sweep->code; at.left >= 4;) {
        struct cursor ahead = at;
        uint32_t word = cursor_u32(&ahead);
        unsigned size = 4;

        if (arm_looks_like_thumb(at, address) && word >> 16 != 0xe92d && word != ARM_RETURN)
            size = mark_thumb(sweep, address, word & 0xffff, word >> 16);
        else if (address % 4)
            size = 2;
        else
            mark_arm(sweep, address, word);
        cursor_take(&at, size);
        address += size;
    }
}

static void mark_index(struct sweep *sweep, const struct image *image)
{
    GElf_Phdr segment;

    if (!image_program_header(image, PT_ARM_EXIDX, &segment))
        return;
    struct cursor table = image_bytes_at_offset(image, segment.p_offset, segment.p_filesz);
    for (uint32_t at = (uint32_t)segment.p_vaddr; table.left >= EXIDX_ENTRY_BYTES;
         at += EXIDX_ENTRY_BYTES)
        mark(sweep, at + sign_extended((uint32_t)cursor_u64(&table), 31), MARK_START);
}

static int add_marked(const struct sweep *sweep, struct spans *ranges)
{
    bool awaits_push = false;
    size_t start = 0;

    for (size_t at = 0; at < sweep->code.left; at += 2) {
        uint8_t marks = sweep->marks[at / 2];
        bool is_own_push = awaits_push && at - start <= LONGEST_LEAD_IN;

        if ((marks & MARK_START) || ((marks & MARK_PUSH) && !is_own_push)) {
            if (spans_add(ranges, sweep->address + start, at - start, 0))
                return -ENOMEM;
            start = at;
            awaits_push = true;
        }
        awaits_push &= !(marks & (MARK_PUSH | MARK_RETURN));
    }
    return spans_add(ranges, sweep->address + start, sweep->code.left - start, 0);
}

static int add_code(struct spans *ranges, const struct image *image, uint64_t address,
                    struct cursor code)
{
    struct sweep sweep = {code, (uint32_t)address, calloc(code.left / 2 + 1, 1)};
    GElf_Ehdr header;
    GElf_Shdr section;
    const char *name;

    if (!sweep.marks)
        return -ENOMEM;
    for (Elf_Scn *at = NULL; (at = image_next_section(image, at, &section, &name));)
        mark(&sweep, (uint32_t)section.sh_addr, MARK_START);
    if (gelf_getehdr(image->elf, &header))
        mark(&sweep, (uint32_t)header.e_entry, MARK_START);
    mark_index(&sweep, image);
    mark_code(&sweep);
    int result = add_marked(&sweep, ranges);
    free(sweep.marks);
    return result;
}

int arm_functions_add(struct spans *ranges, const struct image *image)
{
    const struct segment *largest = NULL;
    uint64_t start = UINT64_MAX;
    uint64_t end = 0;
    GElf_Shdr header;
    const char *name;

    vec_for_each(segment, &image->segments)
        if (segment->is_code && (!largest || segment->size > largest->size))
            largest = segment;
    if (!largest)
        return 0;
    /* The segment has constants too, so keep to the sections of code where those are known. */
    for (Elf_Scn *at = NULL; (at = image_next_section(image, at, &header, &name));) {
        if ((header.sh_flags & SHF_EXECINSTR) &&
            header.sh_addr - largest->address < largest->size) {
            start = header.sh_addr < start ? header.sh_addr : start;
            end = header.sh_addr + header.sh_size > end ? header.sh_addr + header.sh_size : end;
        }
    }
    struct cursor code = image_bytes_at(image, end ? start : largest->address);
    return add_code(ranges, image, end ? start : largest->address,
                    end ? cursor_split(&code, end - start) : code);
}
