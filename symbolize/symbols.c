#include "symbolize/symbols.h"

#include <stdio.h>

#include "symbolize/demangle.h"

#define VERSION_IS_HIDDEN 0x8000

int symbols_add(struct symbols *symbols, uint64_t start, uint64_t size, struct symbol symbol)
{
    if (vec_push(&symbols->all, symbol))
        return -ENOMEM;
    return spans_add(&symbols->index, start, size, (uint32_t)symbols->all.count - 1);
}

static Elf_Data *section_of_type(const struct image *image, uint32_t type, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type == type)
            return elf_getdata(section, NULL);
    return NULL;
}

/* Labels and ARM's mapping symbols have no size, so they never name code. */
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

int symbols_add_elf(struct symbols *symbols, const struct image *image, uint32_t section_type)
{
    GElf_Shdr header;
    Elf_Data *versions =
        section_type == SHT_DYNSYM ? section_of_type(image, SHT_GNU_versym, &header) : NULL;
    Elf_Data *table = section_of_type(image, section_type, &header);
    GElf_Sym entry;

    if (!table || !gelf_getshdr(elf_getscn(image->elf, header.sh_link), &header))
        return 0;
    /* No name is read until it is needed. The zeros after an image end an unterminated one. */
    struct cursor names = image_bytes_at_offset(image, header.sh_offset, header.sh_size);
    for (int i = 0; gelf_getsym(table, i, &entry); i++) {
        GElf_Versym version = 0;

        if (!is_function(image, &entry) || !entry.st_name || entry.st_name >= names.left)
            continue;
        /* The vDSO's weak aliases repeat the names of their callers in libc. */
        if (symbols->is_vdso && GELF_ST_BIND(entry.st_info) == STB_WEAK)
            continue;
        if (versions)
            gelf_getversym(versions, i, &version);
        struct symbol symbol = {
            .raw = (const char *)names.at + entry.st_name,
            .binding = GELF_ST_BIND(entry.st_info),
            .is_thumb = image->arch == ARCH_ARM && (entry.st_value & 1),
            .is_obsolete = version & VERSION_IS_HIDDEN,
        };
        if (symbols_add(symbols, entry.st_value - symbol.is_thumb, entry.st_size, symbol))
            return -ENOMEM;
    }
    return 0;
}

int symbols_sort(struct symbols *symbols)
{
    return spans_sort(&symbols->index);
}

const struct span *symbols_find(const struct symbols *symbols, uint64_t address)
{
    return spans_find(&symbols->index, address);
}

static bool is_obsolete(const struct symbol *symbol)
{
    const char *version = strchr(symbol->raw, '@');

    return symbol->is_obsolete || (version && version[1] != '@');
}

static int binding_rank(const struct symbol *symbol)
{
    return symbol->binding == STB_LOCAL ? 2 : symbol->binding == STB_WEAK;
}

/* Negative when `a` is the better name: free before cfree@GLIBC_2.2.5 and __libc_free. */
static int compare_aliases(const struct symbol *a, const struct symbol *b)
{
    int order = COMPARE(is_obsolete(a), is_obsolete(b));

    if (!order)
        order = COMPARE(strspn(a->raw, "_"), strspn(b->raw, "_"));
    if (!order)
        order = COMPARE(binding_rank(a), binding_rank(b));
    if (!order)
        order = COMPARE(strcspn(a->raw, "@"), strcspn(b->raw, "@"));
    return order ? order : strcmp(a->raw, b->raw);
}

struct symbol *symbols_best_alias(const struct symbols *symbols, const struct span *span,
                                  uint64_t address)
{
    struct symbol *best = &symbols->all.items[span->id];

    while (span > symbols->index.all.items && span[-1].start == span->start) {
        struct symbol *alias = &symbols->all.items[(--span)->id];

        if (span_end(span) > address && compare_aliases(alias, best) < 0)
            best = alias;
    }
    return best;
}

int symbols_name(struct symbols *symbols, const struct span *span, uint64_t address)
{
    struct symbol *symbol = &symbols->all.items[span->id];
    const char *raw = symbols_best_alias(symbols, span, address)->raw;
    char *name = symbols->is_go ? demangle_go(raw) : demangle(raw);

    if (name && symbol->is_stub) {
        if (asprintf(&symbol->name, "%s@plt", name) < 0)
            symbol->name = NULL;
        free(name);
    } else {
        symbol->name = name;
    }
    return symbol->name ? 0 : -ENOMEM;
}

void symbols_free(struct symbols *symbols)
{
    vec_for_each(symbol, &symbols->all)
        free(symbol->name);
    vec_free(&symbols->all);
    spans_free(&symbols->index);
}
