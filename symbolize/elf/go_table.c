#include "symbolize/elf/go_table.h"

#define MAGIC_OF_GO_1_18 0xfffffff0
#define MAGIC_OF_GO_1_20 0xfffffff1

enum {
    FUNCTION_COUNT,
    FILE_COUNT,
    TEXT_START,
    NAMES,
    UNITS,
    FILES,
    VALUES,
    FUNCTIONS,
    HEADER_WORDS
};

static uint32_t u32_at(struct cursor whole, uint64_t offset)
{
    cursor_take(&whole, offset);
    return cursor_u32(&whole);
}

/* The index holds (code, record) offsets, and then the end of the code. */
static uint32_t code_offset(const struct go_table *table, uint64_t number)
{
    return u32_at(table->functions, number * 8);
}

struct go_table go_table_read(struct cursor bytes, size_t word_size)
{
    struct cursor header = bytes;
    uint32_t magic = cursor_u32(&header);
    struct go_table table = {.flags_offset = magic == MAGIC_OF_GO_1_18 ? 37 : 41};
    uint64_t words[HEADER_WORDS];

    cursor_u16(&header);
    table.instruction_unit = cursor_u8(&header);
    if ((magic != MAGIC_OF_GO_1_18 && magic != MAGIC_OF_GO_1_20) || cursor_u8(&header) != word_size)
        return table;
    for (size_t i = 0; i < HEADER_WORDS; i++)
        words[i] = cursor_uint(&header, word_size);
    table.text_start = words[TEXT_START];
    table.names = cursor_from(bytes, words[NAMES]);
    table.values = cursor_from(bytes, words[VALUES]);
    table.functions = cursor_from(bytes, words[FUNCTIONS]);
    if (!header.failed && words[FUNCTION_COUNT] < table.functions.left / 8)
        table.function_count = words[FUNCTION_COUNT];
    return table;
}

static struct cursor table_bytes(const struct image *image)
{
    struct cursor bytes = image_section_bytes(image, ".gopclntab");
    GElf_Shdr header;

    if (bytes.failed)
        bytes = image_section_bytes(image, ".data.rel.ro.gopclntab");
    /* A C linker merges that section with others. */
    if (bytes.failed && image_section(image, ".go.buildinfo", &header))
        bytes = image_bytes_at(image, image_symbol_value(image, "runtime.pclntab"));
    return bytes;
}

struct go_table go_table_of(const struct image *image)
{
    struct go_table table = go_table_read(table_bytes(image), image_word_size(image));
    GElf_Shdr text;

    if (!table.function_count || table.text_start)
        return table;
    /* It is left to a relocation. The section tells only if no C code shares it. */
    if (image_section(image, ".text", &text) &&
        text.sh_size - code_offset(&table, table.function_count) <= 32)
        table.text_start = text.sh_addr;
    else
        table.text_start = image_symbol_value(image, "runtime.text");
    return table.text_start ? table : (struct go_table){0};
}

bool go_table_function(const struct go_table *table, uint64_t number, struct go_function *function)
{
    struct cursor record = cursor_from(table->functions, u32_at(table->functions, number * 8 + 4));
    struct cursor name = cursor_from(table->names, u32_at(record, 4));
    struct cursor flags = cursor_from(record, table->flags_offset);

    *function = (struct go_function){.start = table->text_start + code_offset(table, number),
                                     .end = table->text_start + code_offset(table, number + 1),
                                     .name = cursor_string(&name),
                                     .flags = cursor_u8(&flags),
                                     .frame_sizes = u32_at(record, 16)};
    return !flags.failed && function->name[0] && function->start < function->end;
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function)
{
    uint64_t low = 0;
    uint64_t high = table->function_count;

    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;

        if (table->text_start + code_offset(table, middle) <= address)
            low = middle;
        else
            high = middle;
    }
    return high && go_table_function(table, low, function) && address >= function->start &&
           address < function->end;
}

/* A run of (change of value, length of code) pairs, starting from -1 at the function's entry. */
bool go_table_frame_size(const struct go_table *table, const struct go_function *function,
                         uint64_t address, uint32_t *size)
{
    struct cursor pairs = cursor_from(table->values, function->frame_sizes);

    *size = UINT32_MAX;
    for (uint64_t end = 0; end <= address - function->start;) {
        uint32_t change = (uint32_t)cursor_delta(&pairs);
        uint64_t length = cursor_varint(&pairs) * table->instruction_unit;

        if (!length || (!change && end))
            return false;
        *size += change;
        end += length;
    }
    return function->frame_sizes && *size < INT32_MAX / 2;
}
