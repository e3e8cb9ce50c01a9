#include "profiler/resolve/namer.h"

#include "internal/clock.h"
#include "internal/map.h"
#include "profiler/resolve/namer_jit.h"
#include "profiler/resolve/namer_revise.h"
#include "symbolize/bounds/function_bounds.h"

/* A short recording leaves all starts to the end. A long one may be killed, so it does not. */
#define FIRST_CATCH_UP (3 * NS_PER_SECOND)
#define CATCH_UP_SHARE 50 /* a fiftieth of the time */

struct named_module {
    struct module *module;              /* NULL until one of its addresses is located */
    uint32_t id;                        /* in the catalog */
    struct jit *jit;                    /* the module's, or NULL */
    struct id_map locations;            /* by address */
    struct jit_locations jit_locations; /* in their place, for generated code */
    VEC(struct place) postponed;
};

struct namer {
    struct catalog *catalog;
    struct module_set *set;
    VEC(struct named_module) modules; /* by module_index */
    uint64_t last_catch_up;           /* of monotonic_ns; 0 unless starts are postponed */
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
    vec_for_each(named, &namer->modules) {
        id_map_free(&named->locations);
        jit_locations_free(&named->jit_locations);
        vec_free(&named->postponed);
    }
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
    named->jit = module_jit(module);
    return named;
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
    if (named->jit)
        return jit_locations_find(&named->jit_locations, catalog, module, named->id, address);

    uint32_t location = id_map_get(&named->locations, address);
    if (location != NO_ID)
        return location;

    bool postpones = namer->last_catch_up && module_function_start_is_costly(module, address) &&
                     !module_function_name(module, address);
    location =
        catalog_add_location(catalog, named->id, address,
                             postpones ? namer_stand_in(catalog, named->id)
                                       : namer_function_at(catalog, module, named->id, address));
    if (location == NO_ID || module_set_failed(namer->set) ||
        (postpones && vec_push(&named->postponed, (struct place){address, location})) ||
        id_map_put(&named->locations, address, location))
        return NO_ID;
    return location;
}

void namer_postpone_starts(struct namer *namer)
{
    namer->last_catch_up = monotonic_ns() + FIRST_CATCH_UP;
}

/* From the highest address down, which is cheapest. */
static int find_starts(struct namer *namer, uint64_t deadline)
{
    vec_for_each(named, &namer->modules) {
        vec_sort(&named->postponed, compare_places);
        while (named->postponed.count && monotonic_ns() < deadline) {
            struct place place = named->postponed.items[--named->postponed.count];

            if (namer_rename(namer->catalog, place.location, named->module, place.address))
                return -ENOMEM;
        }
    }
    return 0;
}

int namer_catch_up(struct namer *namer)
{
    uint64_t now = monotonic_ns(), last = namer->last_catch_up;

    if (!last || now < last)
        return 0;
    namer->last_catch_up = now;
    return find_starts(namer, now + (now - last) / CATCH_UP_SHARE);
}

static int finish_jit(struct revision *revision, const struct named_module *named)
{
    module_finish_names(named->module, revision->progress);
    if (jit_locations_finish(&named->jit_locations, revision->catalog, named->module,
                             revision->with_lines))
        return -ENOMEM;
    revision->catalog->modules.items[named->id].code_checksum = jit_identity(named->jit);
    return namer_pass_notices(revision, named->module);
}

static int finish_module(struct revision *revision, const struct named_module *named)
{
    struct catalog *catalog = revision->catalog;

    revision->places.count = 0;
    vec_for_each(entry, &named->locations.entries)
        if (vec_push(&revision->places, (struct place){entry->key, entry->id}))
            return -ENOMEM;
    if (named->jit ? finish_jit(revision, named) : namer_revise(revision, named->module))
        return -ENOMEM;

    string_id problem = catalog_string(catalog, module_problem(named->module));
    if (problem == NO_ID)
        return -ENOMEM;
    catalog->modules.items[named->id].problem = problem;
    catalog->modules.items[named->id].has_symbols = module_has_symbol_table(named->module);
    return 0;
}

int namer_finish(struct namer *namer, bool with_lines, struct progress *progress,
                 struct error *error)
{
    struct revision revision = namer_begin_revision(namer->catalog, progress, with_lines);
    int result = find_starts(namer, UINT64_MAX);

    vec_for_each(named, &namer->modules)
        if (named->module && !result)
            result = finish_module(&revision, named);
    return namer_end_revision(&revision, result || module_set_failed(namer->set), error);
}
