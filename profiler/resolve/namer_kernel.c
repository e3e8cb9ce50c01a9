#include "profiler/resolve/namer_kernel.h"

#include "symbolize/kernel/recorded_kernel.h"

/* A kernel is moved by a multiple of this at boot, and nearly every function is shorter. */
#define SMALLEST_MOVE 0x10000
#define MOST_TRIES 8
#define MOST_CHECKED 256

/* Two symbols may share an address, so some names differ even at the right place. */
static bool most_names_agree(struct module *vmlinux, const struct catalog *catalog, uint32_t id,
                             uint64_t shift)
{
    unsigned checked = 0, agreeing = 0;

    vec_for_each(location, &catalog->locations) {
        if (location->module != id || checked == MOST_CHECKED)
            continue;

        const char *name = module_function_name(vmlinux, location->address + shift);
        checked++;
        agreeing += name && strcmp(name, catalog_function_name(catalog, location->function)) == 0;
    }
    return agreeing > checked / 2;
}

static bool find_place(struct module *vmlinux, const struct catalog *catalog, uint32_t id)
{
    uint32_t tried = 0, last_function = NO_ID;

    vec_for_each(location, &catalog->locations) {
        if (location->module != id || location->function == last_function || tried++ >= MOST_TRIES)
            continue;
        last_function = location->function;

        uint64_t start =
            module_symbol_value(vmlinux, catalog_function_name(catalog, last_function));
        uint64_t shift = -((location->address - (start & ~UINT64_C(1))) & -(uint64_t)SMALLEST_MOVE);
        if (start && most_names_agree(vmlinux, catalog, id, shift)) {
            module_move(vmlinux, shift);
            return true;
        }
    }
    return false;
}

struct module *namer_reopen_kernel(struct module_set *modules, const struct catalog *catalog,
                                   uint32_t module)
{
    const struct module_info *info = &catalog->modules.items[module];
    const char *build_id = catalog_text(catalog, info->build_id);
    struct module *none = module_set_unknown(modules), *vmlinux;
    char path[PATH_MAX];

    if (!recorded_kernel_find_vmlinux(build_id, catalog_fact(catalog, "kernel"),
                                      &module_file(none)->locator->search, path))
        return none;
    vmlinux = module_set_reopen(modules, path, build_id, 0);
    return !vmlinux || find_place(vmlinux, catalog, module) ? vmlinux : none;
}
