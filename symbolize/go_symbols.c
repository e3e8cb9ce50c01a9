/* A Go program keeps its function table, which its runtime needs, however it is stripped. */
#include "symbolize/symbols.h"

#define MAGIC_OF_GO_1_18 0xfffffff0
#define MAGIC_OF_GO_1_20 0xfffffff1

static struct cursor from_offset(struct cursor whole, uint64_t offset)
{
    cursor_take(&whole, offset);
    return whole;
}

int symbols_add_go(struct symbols *symbols, const struct image *image)
{
    struct cursor whole = image_section_bytes(image, ".gopclntab");
    unsigned word = image_word_size(image);
    GElf_Shdr text;

    if (whole.failed)
        whole = image_section_bytes(image, ".data.rel.ro.gopclntab");
    struct cursor header = whole;
    uint32_t magic = cursor_u32(&header);
    cursor_u32(&header);
    uint64_t count = cursor_uint(&header, word);
    cursor_take(&header, word); /* the number of files */
    uint64_t base = cursor_uint(&header, word);
    struct cursor names = from_offset(whole, cursor_uint(&header, word));
    cursor_take(&header, 3 * word); /* the tables of units, files and values */
    struct cursor functions = from_offset(whole, cursor_uint(&header, word));

    if (header.failed || (magic != MAGIC_OF_GO_1_18 && magic != MAGIC_OF_GO_1_20) ||
        count > functions.left / 8 || !image_section(image, ".text", &text))
        return 0;
    /* The base may be left to a relocation. It is known only if no C code shares the section. */
    struct cursor last = from_offset(functions, count * 8);
    if (!base && text.sh_size - cursor_u32(&last) > 32)
        return 0;
    base = base ? base : text.sh_addr;

    struct cursor index = functions;
    for (uint32_t start = cursor_u32(&index); count--;) {
        struct cursor function = from_offset(functions, cursor_u32(&index));
        uint32_t end = cursor_u32(&index);

        cursor_u32(&function); /* its start again */
        struct cursor name = from_offset(names, cursor_u32(&function));
        struct symbol symbol = {.raw = cursor_string(&name), .binding = STB_GLOBAL};
        if (!function.failed && symbol.raw[0] && end > start &&
            symbols_add(symbols, base + start, end - start, symbol))
            return -ENOMEM;
        start = end;
    }
    return 0;
}
