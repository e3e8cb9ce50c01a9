/* What a reader assumes of a function where the file does not say. Release 1.0 never said. */
#ifndef PMC_FORMAT_RELEASED_H
#define PMC_FORMAT_RELEASED_H

#include "profiler/model/catalog.h"

/* Release 1.0 spelled an unnamed function "module+0xSTART", or as its module if that is JIT code.
 */
static inline bool is_spelled_as_unnamed(const struct catalog *catalog, uint32_t function)
{
    const struct module_info *module =
        &catalog->modules.items[catalog->functions.items[function].module];
    const char *name = catalog_function_name(catalog, function);
    size_t length = strlen(catalog_text(catalog, module->name));

    return strncmp(name, catalog_text(catalog, module->name), length) == 0 &&
           (name[length] ? strncmp(name + length, "+0x", 3) == 0 : module->kind == MODULE_JIT);
}

#endif
