/*
 * The locations of one module of generated code. An address there may get its name late, and may
 * hold one function after another, each of which needs a location of its own.
 */
#ifndef PMC_RESOLVE_NAMER_JIT_H
#define PMC_RESOLVE_NAMER_JIT_H

#include "internal/map.h"
#include "profiler/model/catalog.h"
#include "symbolize/module.h"

/* A time during which an address is taken to have held one function. */
struct jit_sighting {
    uint64_t first, last;
    uint32_t location;
    uint32_t code; /* of struct jit_place */
};

/* A zeroed one is empty. */
struct jit_locations {
    VEC(struct jit_sighting) sightings;
    struct id_map latest; /* an address to its last sighting */
};

/* The location of an address at the present time. `id` is the module's in the catalog. */
uint32_t jit_locations_find(struct jit_locations *locations, struct catalog *catalog,
                            struct module *module, uint32_t id, uint64_t address);

/* After jit_finish, gives each location its final name and line. Returns 0 or -ENOMEM. */
int jit_locations_finish(const struct jit_locations *locations, struct catalog *catalog,
                         struct module *module, bool with_lines);

void jit_locations_free(struct jit_locations *locations);

#endif
