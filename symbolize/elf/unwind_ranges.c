#include "symbolize/elf/unwind_ranges.h"

#include <dwarf.h>

struct eh_frame_section {
    struct cursor whole;
    uint64_t address;
    unsigned word;
};

static uint64_t read_encoded(const struct eh_frame_section *table, struct cursor *at,
                             uint8_t encoding)
{
    static const uint8_t sizes[8] = {
        [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8};
    uint64_t position = table->address + (uint64_t)(at->at - table->whole.at);
    unsigned size = (encoding & 7) == DW_EH_PE_absptr ? table->word : sizes[encoding & 7];

    if (!size) {
        cursor_fail(at);
        return 0;
    }
    uint64_t value = cursor_uint(at, size);
    uint64_t sign = encoding & DW_EH_PE_signed ? UINT64_C(1) << (8 * size - 1) : 0;
    value = (value ^ sign) - sign + ((encoding & 0x70) == DW_EH_PE_pcrel ? position : 0);
    return table->word == 8 ? value : (uint32_t)value;
}

/* How the FDEs of the CIE at `offset` write their addresses. */
static uint8_t address_encoding(const struct eh_frame_section *table, uint64_t offset)
{
    struct cursor cie = table->whole;

    cursor_take(&cie, offset);
    cursor_take(&cie, 8); /* length and id */
    uint8_t version = cursor_u8(&cie);
    const char *augmentation = cursor_string(&cie);
    cursor_varint(&cie); /* code alignment */
    cursor_varint(&cie); /* data alignment */
    if (version == 1)
        cursor_u8(&cie); /* return column */
    else
        cursor_varint(&cie);
    if (augmentation[0] != 'z')
        return DW_EH_PE_absptr;
    cursor_varint(&cie);
    for (const char *letter = augmentation + 1; *letter && !cie.failed; letter++) {
        if (*letter == 'R')
            return cursor_u8(&cie);
        if (*letter == 'P')
            read_encoded(table, &cie, cursor_u8(&cie));
        if (*letter == 'L')
            cursor_u8(&cie);
    }
    return DW_EH_PE_absptr;
}

static struct eh_frame_section find_eh_frame(const struct image *image)
{
    struct eh_frame_section table = {.word = image_word_size(image)};
    GElf_Shdr section;
    GElf_Phdr segment;

    if (image_section(image, ".eh_frame", &section)) {
        table.address = section.sh_addr;
        table.whole = image_bytes_at_offset(image, section.sh_offset, section.sh_size);
    } else if (image_program_header(image, PT_GNU_EH_FRAME, &segment)) {
        struct eh_frame_section index = {image_bytes_at(image, segment.p_vaddr), segment.p_vaddr,
                                         table.word};
        struct cursor at = index.whole;
        uint8_t encoding = (uint8_t)(cursor_u32(&at) >> 8);

        table.address = read_encoded(&index, &at, encoding);
        if (!at.failed)
            table.whole = image_bytes_at(image, table.address);
    }
    return table;
}

int unwind_ranges_load(struct spans *ranges, const struct image *image)
{
    struct eh_frame_section table = find_eh_frame(image);
    struct cursor rest = table.whole;
    uint64_t known_cie = UINT64_MAX;
    uint8_t encoding = 0;

    for (uint32_t length; (length = cursor_u32(&rest));) {
        uint64_t offset = table.whole.left - rest.left;
        struct cursor entry = cursor_split(&rest, length);
        uint32_t to_cie = cursor_u32(&entry);

        if (!to_cie)
            continue;
        if (offset - to_cie != known_cie)
            encoding = address_encoding(&table, known_cie = offset - to_cie);
        uint64_t start = read_encoded(&table, &entry, encoding);
        uint64_t size = read_encoded(&table, &entry, encoding & 0x0f);
        if (!entry.failed && start && spans_add(ranges, start, size, 0))
            return -ENOMEM;
    }
    return spans_sort(ranges);
}
