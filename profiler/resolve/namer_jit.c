#include "profiler/resolve/namer_jit.h"

#include "notice/modules.h"

/*
 * A runtime that buffers its jitdump tells only later what an address held. Until then the samples
 * at an address are kept apart in slices of time. Slices grow with the age of the module, so an
 * hour takes about two hundred.
 */
#define SHORTEST_SLICE (10 * NS_PER_MS)
#define AGE_PER_SLICE 20

static uint32_t function_named(struct catalog *catalog, uint32_t module, const char *name)
{
    if (name)
        return catalog_function(catalog, catalog_string(catalog, name), module);
    return catalog_unnamed_function(catalog, catalog->modules.items[module].name, module);
}

static int revise(struct catalog *catalog, uint32_t id, struct jit_place place)
{
    const struct location *location = &catalog->locations.items[id];
    struct source_frame frame = {function_named(catalog, location->module, place.name),
                                 place.line ? catalog_string(catalog, place.file) : 0, place.line};

    if (frame.function == NO_ID || frame.file == NO_ID)
        return -ENOMEM;
    return frame.function == location->function && !frame.line
               ? 0
               : catalog_revise_location(catalog, id, &frame, 1);
}

static bool has_name(const struct catalog *catalog, uint32_t location, const char *name)
{
    uint32_t function = catalog->locations.items[location].function;

    return strncmp(name, catalog_text(catalog, catalog->functions.items[function].name),
                   NAME_MAX_BYTES) == 0;
}

static bool is_in_slice(const struct jit_locations *locations, const struct jit_sighting *sighting,
                        uint64_t now)
{
    uint64_t slice = (now - locations->sightings.items[0].first) / AGE_PER_SLICE;

    return now < sighting->first + (slice > SHORTEST_SLICE ? slice : SHORTEST_SLICE);
}

static bool continues(const struct jit_locations *locations, const struct catalog *catalog,
                      const struct jit_sighting *sighting, struct jit_place place, uint64_t now)
{
    if (place.is_provisional && !is_in_slice(locations, sighting, now))
        return false;
    if (place.code || sighting->code)
        return place.code == sighting->code;
    return !place.name || has_name(catalog, sighting->location, place.name) ||
           catalog_is_unnamed(catalog, &catalog->locations.items[sighting->location]);
}

uint32_t jit_locations_find(struct jit_locations *locations, struct catalog *catalog,
                            struct module *module, uint32_t id, uint64_t address)
{
    struct jit_place place = jit_find(module_jit(module), address);
    uint64_t now = jit_now(module_jit(module));
    uint32_t latest = id_map_get(&locations->latest, address);

    if (latest != NO_ID &&
        continues(locations, catalog, &locations->sightings.items[latest], place, now)) {
        struct jit_sighting *sighting = &locations->sightings.items[latest];
        bool is_unnamed =
            catalog_is_unnamed(catalog, &catalog->locations.items[sighting->location]);

        sighting->last = now;
        return place.name && is_unnamed && revise(catalog, sighting->location, place)
                   ? NO_ID
                   : sighting->location;
    }

    uint32_t location =
        catalog_add_location(catalog, id, address, function_named(catalog, id, place.name));
    if (location == NO_ID ||
        vec_push(&locations->sightings, (struct jit_sighting){now, now, location, place.code}) ||
        id_map_put(&locations->latest, address, (uint32_t)locations->sightings.count - 1))
        return NO_ID;
    return location;
}

int jit_locations_finish(const struct jit_locations *locations, struct catalog *catalog,
                         struct module *module, bool with_lines)
{
    struct jit *jit = module_jit(module);
    uint64_t in_doubt = 0;

    vec_for_each(sighting, &locations->sightings) {
        const struct location *location = &catalog->locations.items[sighting->location];
        uint64_t address = location->address;

        if (!jit_knows_better_now(jit, address) && !catalog_is_unnamed(catalog, location))
            continue;

        struct jit_place place = jit_find_at(jit, address, sighting->first);
        place.line = with_lines ? place.line : 0;
        if (revise(catalog, sighting->location, place))
            return -ENOMEM;
        place = jit_find_at(jit, address, sighting->last);
        in_doubt += place.name && !has_name(catalog, sighting->location, place.name);
    }
    return in_doubt ? notices_add(&catalog->notices,
                                  NOTICE(notice_jit_code_replaced_unseen, .figures = {in_doubt}))
                    : 0;
}

void jit_locations_free(struct jit_locations *locations)
{
    vec_free(&locations->sightings);
    id_map_free(&locations->latest);
}
