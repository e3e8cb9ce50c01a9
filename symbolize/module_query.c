#include "symbolize/module_query.h"

#include "symbolize/module_private.h"

bool module_section(const struct module *module, const char *name, GElf_Shdr *header)
{
    return module->image && image_section(module->image, name, header);
}

static uint64_t value_in_table(const struct image *image, const char *table, const char *name)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(image_section(image, table, &header), NULL);
    GElf_Sym symbol;

    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *found = elf_strptr(image->elf, header.sh_link, symbol.st_name);

        if (found && symbol.st_shndx != SHN_UNDEF && !strcmp(found, name))
            return symbol.st_value;
    }
    return 0;
}

uint64_t module_symbol_value(const struct module *module, const char *name)
{
    if (!module->image)
        return 0;

    uint64_t value = value_in_table(module->image, ".dynsym", name);
    return value ? value : value_in_table(module->image, ".symtab", name);
}
