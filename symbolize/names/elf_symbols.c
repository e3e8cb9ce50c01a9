/* Reads the functions of an ELF symbol table. */
#include "symbolize/names/labels.h"

#define VERSION_IS_HIDDEN 0x8000
#define LONGEST_ENTRY_CODE 128

static Elf_Data *section_of_type(const struct image *image, uint32_t type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return elf_getdata(section, NULL);
    return NULL;
}

/* Symbols without a size are left to labels_read_elf. */
static bool is_function(const struct image *image, const GElf_Sym *symbol)
{
    unsigned type = GELF_ST_TYPE(symbol->st_info);
    GElf_Shdr section;

    if (!symbol->st_size || symbol->st_shndx == SHN_UNDEF)
        return false;
    if (type == STT_NOTYPE)
        return gelf_getshdr(elf_getscn(image->elf, symbol->st_shndx), &section) &&
               (section.sh_flags & SHF_EXECINSTR);
    return type == STT_FUNC || type == STT_GNU_IFUNC;
}

struct elf_table {
    Elf_Data *entries, *versions;
    struct cursor names;
};

static uint64_t dynamic_address(const struct image *image, uint64_t wanted)
{
    unsigned word = image_word_size(image);
    GElf_Phdr segment;

    if (!image_program_header(image, PT_DYNAMIC, &segment))
        return 0;
    struct cursor entries = image_bytes_at_offset(image, segment.p_offset, segment.p_filesz);
    for (uint64_t tag; (tag = cursor_uint(&entries, word));) {
        uint64_t value = cursor_uint(&entries, word);

        if (tag == wanted)
            return value >= image->load_bias ? value - image->load_bias : value;
    }
    return 0;
}

/* Only the hash tables tell: the plain one outright, GNU's by the end of its last chain. */
static uint64_t count_dynamic_symbols(const struct image *image)
{
    uint64_t plain = dynamic_address(image, DT_HASH);
    struct cursor table =
        image_bytes_at(image, plain ? plain : dynamic_address(image, DT_GNU_HASH));
    uint32_t bucket_count = cursor_u32(&table);
    uint64_t first_hashed = cursor_u32(&table);
    uint64_t last = 0;

    if (plain)
        return first_hashed;
    uint64_t filter_words = cursor_u32(&table);
    cursor_take(&table, 4 + filter_words * image_word_size(image));
    for (uint32_t i = 0; i < bucket_count && table.left; i++) {
        uint32_t chain = cursor_u32(&table);

        last = chain > last ? chain : last;
    }
    cursor_take_array(&table, last - first_hashed, 4);
    while (table.left && !(cursor_u32(&table) & 1))
        last++;
    return table.failed ? 0 : last + 1;
}

/* Firmware often drops the section headers, but the dynamic linker needs these symbols. */
static struct elf_table find_dynamic_table(const struct image *image)
{
    uint64_t address = dynamic_address(image, DT_SYMTAB);
    struct cursor entries = image_bytes_at(image, address);
    size_t entry_size = gelf_fsize(image->elf, ELF_T_SYM, 1, EV_CURRENT);
    uint64_t count = address && entry_size ? count_dynamic_symbols(image) : 0;
    const uint8_t *start = count ? cursor_take_array(&entries, count, entry_size) : NULL;

    if (!start)
        return (struct elf_table){0};
    return (struct elf_table){
        .entries = elf_getdata_rawchunk(image->elf, start - image->file.bytes,
                                        (size_t)count * entry_size, ELF_T_SYM),
        .names = image_bytes_at(image, dynamic_address(image, DT_STRTAB)),
    };
}

static struct elf_table find_table(const struct image *image, uint32_t section_type)
{
    GElf_Shdr header;
    struct elf_table table = {.entries = section_of_type(image, section_type, &header)};

    if (!table.entries)
        return section_type == SHT_DYNSYM ? find_dynamic_table(image) : table;
    if (gelf_getshdr(elf_getscn(image->elf, header.sh_link), &header))
        table.names = image_bytes_at_offset(image, header.sh_offset, header.sh_size);
    if (section_type == SHT_DYNSYM)
        table.versions = section_of_type(image, SHT_GNU_versym, &header);
    return table;
}

/* ARM's _start has no size, but the unwinder needs one. It ends at a function that follows closely.
 */
static uint64_t entry_point_size(const struct elf_table *table, const GElf_Sym *entry_point)
{
    uint64_t start = entry_point->st_value & ~UINT64_C(1);
    uint64_t size = UINT64_MAX;
    GElf_Sym other;

    for (int i = 0; gelf_getsym(table->entries, i, &other); i++) {
        uint64_t distance = (other.st_value & ~UINT64_C(1)) - start;

        if (GELF_ST_TYPE(other.st_info) == STT_FUNC && distance && distance < size)
            size = distance;
    }
    return size <= LONGEST_ENTRY_CODE ? size : 0;
}

/* The name is not read yet. One that lacks its terminator ends at the zeros that follow an image.
 */
static struct symbol symbol_of(const struct image *image, const struct elf_table *table, int index,
                               const GElf_Sym *entry)
{
    GElf_Versym version = 0;

    if (table->versions)
        gelf_getversym(table->versions, index, &version);
    return (struct symbol){
        .raw = (const char *)table->names.at + entry->st_name,
        .binding = GELF_ST_BIND(entry->st_info),
        .is_thumb = image->arch == ARCH_ARM && (entry->st_value & 1),
        .is_obsolete = version & VERSION_IS_HIDDEN,
        .is_alias = GELF_ST_TYPE(entry->st_info) != STT_FUNC,
    };
}

int symbols_add_elf(struct symbols *symbols, const struct image *image, uint32_t section_type)
{
    struct elf_table table = find_table(image, section_type);
    GElf_Ehdr header;
    bool seeks_entry_point =
        image->arch == ARCH_ARM && gelf_getehdr(image->elf, &header) && header.e_entry;
    GElf_Sym entry;

    if (table.names.left && vec_push(&symbols->string_tables, table.names))
        return -ENOMEM;
    for (int i = 0; gelf_getsym(table.entries, i, &entry); i++) {
        if (seeks_entry_point && entry.st_value == header.e_entry && !entry.st_size &&
            GELF_ST_TYPE(entry.st_info) == STT_FUNC) {
            entry.st_size = entry_point_size(&table, &entry);
            seeks_entry_point = false;
        }
        if (!is_function(image, &entry) || !entry.st_name || entry.st_name >= table.names.left)
            continue;
        /* The vDSO's weak aliases repeat the names of their callers in libc. */
        if (symbols->is_vdso && GELF_ST_BIND(entry.st_info) == STB_WEAK)
            continue;

        struct symbol symbol = symbol_of(image, &table, i, &entry);
        if (symbols_add(symbols, entry.st_value - symbol.is_thumb, entry.st_size, symbol))
            return -ENOMEM;
    }
    return 0;
}

/* ARM's mapping symbols, an assembler's temporary labels, and the linker's marks on a section. */
static bool is_marker(const char *name)
{
    return name[0] == '$' || name[0] == '.' || strncmp(name, "__start_", strlen("__start_")) == 0 ||
           strncmp(name, "__stop_", strlen("__stop_")) == 0;
}

int labels_read_elf(label_list *labels, const struct image *image, uint32_t section_type)
{
    struct elf_table table = find_table(image, section_type);
    GElf_Shdr section;
    GElf_Sym entry;

    for (int i = 0; gelf_getsym(table.entries, i, &entry); i++) {
        unsigned type = GELF_ST_TYPE(entry.st_info);

        if (entry.st_size || (type != STT_FUNC && type != STT_NOTYPE) || !entry.st_name ||
            entry.st_name >= table.names.left ||
            !gelf_getshdr(elf_getscn(image->elf, entry.st_shndx), &section) ||
            !(section.sh_flags & SHF_EXECINSTR) ||
            entry.st_value - section.sh_addr >= section.sh_size)
            continue;

        struct label label = {.section_end = section.sh_addr + section.sh_size,
                              .symbol = symbol_of(image, &table, i, &entry),
                              .is_exported_only = section_type == SHT_DYNSYM};
        label.address = entry.st_value - label.symbol.is_thumb;
        if (!is_marker(label.symbol.raw) && vec_push(labels, label))
            return -ENOMEM;
    }
    return 0;
}
