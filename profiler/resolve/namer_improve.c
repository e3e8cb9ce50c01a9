/* Goes back from a recording to its files, on any machine. */
#include "profiler/resolve/namer.h"
#include "profiler/resolve/namer_kernel.h"
#include "profiler/resolve/namer_revise.h"

struct module *namer_reopen(struct module_set *modules, const struct catalog *catalog,
                            uint32_t module)
{
    const struct module_info *info = &catalog->modules.items[module];

    if (info->kind == MODULE_KERNEL)
        return namer_reopen_kernel(modules, catalog, module);
    return module_set_reopen(modules, catalog_text(catalog, info->path),
                             catalog_text(catalog, info->build_id), info->code_checksum);
}

uint64_t namer_reopened_address(const struct module *module, const struct catalog *catalog,
                                const struct location *location)
{
    if (catalog->modules.items[location->module].kind == MODULE_KERNEL)
        return location->address + module_offset_shift(module);
    return catalog->modules.items[location->module].has_file_offsets
               ? module_address(module, location->address, location->address)
               : location->address;
}

/* The locations of each module, as linked lists. */
struct chains {
    uint32_t *first; /* by module */
    uint32_t *next;  /* by location */
};

static int link_locations(const struct catalog *catalog, struct chains *chains)
{
    size_t count = catalog->modules.count + catalog->locations.count;

    chains->first = calloc(count + 1, sizeof(uint32_t));
    if (!chains->first)
        return -ENOMEM;
    memset(chains->first, 0xff, count * sizeof(uint32_t));
    chains->next = chains->first + catalog->modules.count;
    for (size_t id = catalog->locations.count; id--;) {
        uint32_t *first = &chains->first[catalog->locations.items[id].module];

        chains->next[id] = *first;
        *first = (uint32_t)id;
    }
    return 0;
}

static int improve_from(struct revision *revision, struct module *module, uint32_t id,
                        const struct chains *chains)
{
    struct catalog *catalog = revision->catalog;
    struct module_info *info = &catalog->modules.items[id];

    if (info->kind == MODULE_KERNEL && !module_elf(module))
        return 0;
    revision->lacks_files |= !module_elf(module) && !info->problem;
    /* A debug file alone cannot turn file offsets into addresses. */
    if (info->has_file_offsets && !module_elf(module))
        return 0;
    revision->places.count = 0;
    for (uint32_t at = chains->first[id]; at != NO_ID; at = chains->next[at]) {
        uint64_t address = namer_reopened_address(module, catalog, &catalog->locations.items[at]);

        if (vec_push(&revision->places, (struct place){address, at}))
            return -ENOMEM;
    }
    if (module_elf(module)) {
        /* Whatever is still missing gets a new notice below. */
        notices_withdraw(&catalog->notices, TOPIC_MODULE_INCOMPLETE, module_name(module));
        info->problem = 0;
        info->arch = module_arch(module);
    }
    info->has_symbols |= module_has_symbol_table(module);
    return namer_revise(revision, module);
}

/* A set for each module, so that only one module's files are in memory at a time. */
static int improve_module(struct revision *revision, const struct module_search *search,
                          uint32_t id, const struct chains *chains)
{
    struct module_set *set = module_set_new(search);
    struct module *module = set ? namer_reopen(set, revision->catalog, id) : NULL;
    int result = module ? improve_from(revision, module, id, chains) : -ENOMEM;

    if (!result && module_set_failed(set))
        result = -ENOMEM;
    module_set_free(set);
    return result;
}

int namer_improve(struct catalog *catalog, const struct module_search *search, bool only_kernel,
                  struct progress *progress, struct error *error)
{
    struct revision revision = namer_begin_revision(catalog, progress, true);
    struct chains chains;
    int result = link_locations(catalog, &chains);

    for (uint32_t id = 0; id < catalog->modules.count && !result && !revision.was_stopped; id++) {
        enum module_kind kind = catalog->modules.items[id].kind;
        bool is_file = kind == MODULE_PROGRAM || kind == MODULE_LIBRARY;

        if (chains.first[id] != NO_ID && (kind == MODULE_KERNEL || (is_file && !only_kernel)))
            result = improve_module(&revision, search, id, &chains);
    }
    free(chains.first);
    if (!revision.lacks_files && !only_kernel)
        notices_withdraw(&catalog->notices, TOPIC_LINES_INTERRUPTED, NULL);
    return namer_end_revision(&revision, result, error);
}
