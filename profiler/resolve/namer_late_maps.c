/* A JVM writes its perf map when asked or at its exit, which may be long after the recording. */
#include <sys/utsname.h>
#include <time.h>

#include "notice/modules.h"
#include "profiler/resolve/namer.h"
#include "profiler/resolve/namer_revise.h"

static struct module_search search_for(const struct catalog *catalog,
                                       const struct module_search *given)
{
    struct module_search search = {.symfs = given->symfs};
    struct utsname system;
    struct tm started = {0};

    if (uname(&system) || strcmp(system.nodename, catalog_fact(catalog, "host")) != 0 ||
        !strptime(catalog_fact(catalog, "started"), "%Y-%m-%dT%H:%M:%SZ", &started))
        return search;
    search.recorded_from = (uint64_t)timegm(&started);
    /* After a reboot the pid is another process's. */
    search.kernel_is_ours = (search.recorded_from + 1) * NS_PER_SECOND >=
                            clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME);
    return search;
}

/* Returns how many locations got a name, or -ENOMEM. */
static int name_locations(struct catalog *catalog, uint32_t id, struct module *module)
{
    int named = 0;

    for (uint32_t at = 0; at < catalog->locations.count; at++) {
        const struct location *location = &catalog->locations.items[at];

        if (location->module != id || !catalog_is_unnamed(catalog, location) ||
            !module_function_name(module, location->address))
            continue;
        if (namer_rename(catalog, at, module, location->address))
            return -ENOMEM;
        named++;
    }
    return named;
}

static int apply_map(struct catalog *catalog, const struct module_search *search, uint32_t id)
{
    struct module_info *info = &catalog->modules.items[id];
    struct module_set *set = module_set_new(search);
    struct module *module =
        set ? module_set_reopen_jit(set, catalog_text(catalog, info->path), info->code_checksum)
            : NULL;
    int named = module ? 0 : -ENOMEM;

    if (module) {
        module_finish_names(module, NULL);
        named = jit_log(module_jit(module))->problem ? 0 : name_locations(catalog, id, module);
    }
    if (named > 0)
        info->problem = 0;
    if (set && module_set_failed(set))
        named = -ENOMEM;
    module_set_free(set);
    return named;
}

int namer_apply_late_maps(struct catalog *catalog, const struct module_search *given,
                          struct error *error)
{
    struct module_search search = search_for(catalog, given);
    bool has_changed = false;

    for (uint32_t id = 0; id < catalog->modules.count; id++) {
        const struct module_info *info = &catalog->modules.items[id];

        if (info->kind != MODULE_JIT || !info->code_checksum ||
            !(search.symfs || (search.kernel_is_ours && info->problem)))
            continue;

        int named = apply_map(catalog, &search, id);
        if (named < 0 || (named && notices_add(&catalog->notices,
                                               NOTICE(notice_jit_map_came_late,
                                                      .figures = {info->code_checksum >> 32}))))
            return error_no_memory(error);
        has_changed |= named > 0;
    }

    struct revision revision = namer_begin_revision(catalog, NULL, false);
    return has_changed ? namer_end_revision(&revision, false, error) : 0;
}
