#include "symbolize/elf/placement.h"

/* A recording does not give its machine's page size, so each of these is tried. */
#define SMALLEST_PAGE UINT64_C(4096)
#define LARGEST_PAGE UINT64_C(65536)

static uint64_t round_down(uint64_t value, uint64_t page)
{
    return value & ~(page - 1);
}

static uint64_t round_up(uint64_t value, uint64_t page)
{
    return round_down(value + page - 1, page);
}

bool image_loads_offset(const struct image *image, uint64_t file_offset)
{
    vec_for_each(segment, &image->segments)
        if (file_offset >= round_down(segment->offset, LARGEST_PAGE) &&
            file_offset < segment->offset + segment->size)
            return true;
    return false;
}

uint64_t image_code_from(const struct image *image, uint64_t file_offset)
{
    vec_for_each(segment, &image->segments) {
        uint64_t end = round_up(segment->offset + segment->size, SMALLEST_PAGE);

        if (segment->is_code && file_offset >= round_down(segment->offset, SMALLEST_PAGE) &&
            file_offset < end)
            return end - file_offset;
    }
    return 0;
}

/* How well the segment matches: 0 for not at all. Sets the ELF address of the range's start. */
static int match(const GElf_Phdr *segment, bool is_fixed, struct mapped_range range,
                 uint64_t *address)
{
    uint64_t end = segment->p_vaddr + segment->p_memsz;

    *address = range.start;
    if (is_fixed)
        return range.start < end && range.end > segment->p_vaddr;
    /* The dynamic linker maps a library's first segment with the length of the whole. */
    *address = 0;
    if (!range.file_offset && segment->p_vaddr < SMALLEST_PAGE)
        return 1;
    /* The first page holds the headers, which no tool moves. */
    if (!range.file_offset && segment->p_filesz && segment->p_offset >= SMALLEST_PAGE)
        return 0;
    for (uint64_t page = SMALLEST_PAGE; page <= LARGEST_PAGE; page *= 4) {
        *address = round_down(segment->p_vaddr, page);
        if (round_up(end, page) - *address == range.end - range.start)
            return 1 + (round_down(segment->p_offset, page) == range.file_offset);
    }
    return 0;
}

bool image_place(const struct image *image, struct mapped_range range, uint64_t *address,
                 uint64_t *file_offset)
{
    GElf_Ehdr header;
    GElf_Phdr segment;
    bool is_fixed = gelf_getehdr(image->elf, &header) && header.e_type == ET_EXEC;
    int best = 0;

    for (int i = 0; gelf_getphdr(image->elf, i, &segment); i++) {
        uint64_t start = 0;
        int quality = segment.p_type == PT_LOAD && (segment.p_flags & PF_X)
                          ? match(&segment, is_fixed, range, &start)
                          : 0;

        if (quality > best) {
            best = quality;
            *address = start;
            *file_offset = start - segment.p_vaddr + segment.p_offset;
        }
    }
    return best;
}
