#include "profiler/record/namer.h"

#include <inttypes.h>
#include <limits.h>

#include "internal/map.h"

struct named_module {
    struct module *module;   /* NULL until one of its addresses is located */
    uint32_t id;             /* in the catalog */
    struct id_map locations; /* by address */
};

struct namer {
    struct catalog *catalog;
    struct module_set *set;
    VEC(struct named_module) modules; /* by module_index */
};

struct namer *namer_new(struct catalog *catalog, struct module_set *modules)
{
    struct namer *namer = calloc(1, sizeof(*namer));

    if (namer)
        *namer = (struct namer){.catalog = catalog, .set = modules};
    return namer;
}

void namer_free(struct namer *namer)
{
    if (!namer)
        return;
    vec_for_each(named, &namer->modules)
        id_map_free(&named->locations);
    vec_free(&namer->modules);
    free(namer);
}

static struct named_module *enter_module(struct namer *namer, struct module *module)
{
    struct catalog *catalog = namer->catalog;
    struct module_info info = {
        .path = catalog_string(catalog, module_path(module)),
        .name = catalog_string(catalog, module_name(module)),
        .build_id = catalog_string(catalog, module_build_id(module)),
        .problem = catalog_string(catalog, module_problem(module)),
        .code_checksum = module_code_checksum(module),
        .kind = module_kind(module),
        .arch = module_arch(module),
        .has_file_offsets = module_has_file_offsets(module),
    };

    while (namer->modules.count <= module_index(module))
        if (vec_push(&namer->modules, (struct named_module){0}))
            return NULL;

    struct named_module *named = &namer->modules.items[module_index(module)];
    named->id = catalog_add_module(catalog, &info);
    if (named->id == NO_ID)
        return NULL;
    named->module = module;
    return named;
}

static string_id name_at(struct catalog *catalog, struct module *module, uint64_t address)
{
    const char *name = module_function_name(module, address);
    struct code_range range = {.start = address};
    char label[NAME_MAX + 32];

    if (name)
        return catalog_string(catalog, name);
    /* Run-time addresses differ from run to run, and would only scatter the samples. */
    if (module_kind(module) != MODULE_PROGRAM && module_kind(module) != MODULE_LIBRARY)
        return catalog_string(catalog, module_name(module));
    module_function_range(module, address, &range);
    snprintf(label, sizeof(label), "%.*s+0x%" PRIx64, NAME_MAX, module_name(module), range.start);
    return catalog_string(catalog, label);
}

uint32_t namer_locate(struct namer *namer, struct module *module, uint64_t address)
{
    struct catalog *catalog = namer->catalog;
    uint32_t index = module_index(module);
    struct named_module *named = index < namer->modules.count && namer->modules.items[index].module
                                     ? &namer->modules.items[index]
                                     : enter_module(namer, module);

    if (!named)
        return NO_ID;
    uint32_t location = id_map_get(&named->locations, address);
    if (location != NO_ID)
        return location;

    uint32_t function = catalog_function(catalog, name_at(catalog, module, address), named->id);
    location = catalog_add_location(catalog, named->id, address, function);
    if (location == NO_ID || module_set_failed(namer->set) ||
        id_map_put(&named->locations, address, location))
        return NO_ID;
    return location;
}

int namer_finish(struct namer *namer, bool with_lines, struct progress *progress,
                 struct error *error)
{
    (void)with_lines;
    (void)progress;
    vec_for_each(named, &namer->modules)
        if (named->module && module_problem(named->module)[0] &&
            notices_add(&namer->catalog->notices, "no names for %s: %s", module_path(named->module),
                        module_problem(named->module)))
            return error_no_memory(error);
    return 0;
}

int namer_improve(struct catalog *catalog, const struct module_search *search,
                  struct progress *progress, struct error *error)
{
    (void)catalog;
    (void)search;
    (void)progress;
    return error_set(error, ENOSYS, "improving a recording's names is not supported yet");
}

struct module *namer_reopen(struct module_set *modules, const struct catalog *catalog,
                            uint32_t module)
{
    const struct module_info *info = &catalog->modules.items[module];

    return module_set_reopen(modules, catalog_text(catalog, info->path),
                             catalog_text(catalog, info->build_id), info->code_checksum);
}

uint64_t namer_reopened_address(const struct module *module, const struct catalog *catalog,
                                const struct location *location)
{
    return catalog->modules.items[location->module].has_file_offsets
               ? module_address(module, location->address, location->address)
               : location->address;
}
