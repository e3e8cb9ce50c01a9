#include "symbolize/module_query.h"

#include "symbolize/module_private.h"

bool module_section(const struct module *module, const char *name, GElf_Shdr *header)
{
    return module->image && image_section(module->image, name, header);
}

uint64_t module_symbol_value(const struct module *module, const char *name)
{
    return module->image ? image_symbol_value(module->image, name) : 0;
}

struct go_table module_go_table(const struct module *module)
{
    return module->image ? go_table_of(module->image) : (struct go_table){0};
}
