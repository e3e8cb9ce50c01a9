#include "symbolize/elf/go_table.h"

#define MAGIC_OF_GO_1_18 0xfffffff0
#define MAGIC_OF_GO_1_20 0xfffffff1
#define HEADER_PREFIX_BYTES 8 /* the magic number, padding, instruction unit and word size */

/* Positions in the runtime's "moduledata", counted in words. */
#define MODULE_MAX_PC_WORD 21
#define MODULE_TEXT_WORD 22

/* The words of the header, after its prefix. */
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

static bool is_magic(uint32_t word)
{
    return word == MAGIC_OF_GO_1_18 || word == MAGIC_OF_GO_1_20;
}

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
    if (!is_magic(magic) || cursor_u8(&header) != word_size)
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

/*
 * In a position-independent program the loader fills in pointers, from relocations that some
 * linkers do not apply to the file. Finds one by the `place` it writes to or, if that is 0, by the
 * `value` it writes there.
 */
static bool find_relocation(const struct image *image, uint64_t *place, uint64_t *value)
{
    struct cursor entries = image_section_bytes(image, ".rela.dyn");
    unsigned word = image_word_size(image);

    if (entries.failed)
        entries = image_section_bytes(image, ".rela");
    while (entries.left) {
        uint64_t offset = cursor_uint(&entries, word);
        uint64_t symbol = cursor_uint(&entries, word) >> (word == 8 ? 32 : 8);
        uint64_t addend = cursor_uint(&entries, word);

        if (!symbol && (*place ? offset == *place : addend == *value)) {
            *place = offset;
            *value = addend;
            return true;
        }
    }
    return false;
}

static uint64_t pointer_at(const struct image *image, uint64_t address)
{
    struct cursor bytes = image_bytes_at(image, address);
    uint64_t value = cursor_uint(&bytes, image_word_size(image));

    if (!value && address)
        find_relocation(image, &address, &value);
    return value;
}

/* Where the runtime's "moduledata" is, or 0. Its first word points to the table. */
static uint64_t find_module_data(const struct image *image, uint64_t table_address)
{
    unsigned word = image_word_size(image);
    uint64_t place = 0;
    GElf_Shdr section;

    if (image_section(image, ".go.module", &section))
        return section.sh_addr;
    if (find_relocation(image, &place, &table_address) ||
        !image_section(image, ".noptrdata", &section))
        return place;
    for (struct cursor data = image_section_bytes(image, ".noptrdata"); data.left;)
        if (cursor_uint(&data, word) == table_address)
            return section.sh_addr + section.sh_size - data.left - word;
    return 0;
}

/* The header has it only up to Go 1.25. Otherwise it comes from the runtime's own data. */
static uint64_t find_text_start(const struct image *image, const struct go_table *table,
                                uint64_t table_address)
{
    uint64_t word = image_word_size(image);
    uint64_t start = pointer_at(image, table_address + HEADER_PREFIX_BYTES + TEXT_START * word);

    if (start)
        return start;

    uint64_t data = find_module_data(image, table_address);
    start = data ? pointer_at(image, data + MODULE_TEXT_WORD * word) : 0;
    /* The end of the code is stored too, which shows whether the layout is the one we know. */
    if (start && pointer_at(image, data + MODULE_MAX_PC_WORD * word) ==
                     start + code_offset(table, table->function_count))
        return start;
    return image_symbol_value(image, "runtime.text");
}

static bool is_table(const struct image *image, uint64_t address)
{
    struct go_table table = go_table_read(image_bytes_at(image, address), image_word_size(image));
    struct go_function last;

    return table.function_count && go_table_function(&table, table.function_count - 1, &last);
}

/* The table's address, or 0. */
static uint64_t find_table(const struct image *image)
{
    GElf_Shdr section;

    if (image_section(image, ".gopclntab", &section) ||
        image_section(image, ".data.rel.ro.gopclntab", &section))
        return section.sh_addr;
    /* With cgo, the C linker merges that section into another, and only its header marks it. */
    if (!image_section(image, ".go.buildinfo", &section) ||
        !image_section(image, ".data.rel.ro", &section))
        return 0;
    for (struct cursor data = image_section_bytes(image, ".data.rel.ro"); data.left;) {
        uint64_t address = section.sh_addr + section.sh_size - data.left;

        if (is_magic(cursor_u32(&data)) && is_table(image, address))
            return address;
    }
    return 0;
}

struct go_table go_table_of(const struct image *image)
{
    uint64_t address = find_table(image);

    if (!address)
        return (struct go_table){0};

    struct go_table table = go_table_read(image_bytes_at(image, address), image_word_size(image));
    if (table.function_count)
        table.text_start = find_text_start(image, &table, address);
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
