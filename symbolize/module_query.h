/* Looks up parts of a module's file by name. A module without a file has none. */
#ifndef PMC_SYMBOLIZE_MODULE_QUERY_H
#define PMC_SYMBOLIZE_MODULE_QUERY_H

#include "symbolize/elf/go_table.h"
#include "symbolize/module.h"

/* Whether it has such a section, with contents. */
bool module_section(const struct module *module, const char *name, GElf_Shdr *header);

/* The value of a symbol that it defines, or 0. This reads through its symbol tables. */
uint64_t module_symbol_value(const struct module *module, const char *name);

struct go_table module_go_table(const struct module *module);

#endif
