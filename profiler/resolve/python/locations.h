/* Enters Python functions and their lines into a catalog. Each source file is a module there. */
#ifndef PMC_RESOLVE_PYTHON_LOCATIONS_H
#define PMC_RESOLVE_PYTHON_LOCATIONS_H

#include "profiler/model/catalog.h"
#include "profiler/resolve/python/codes.h"

/* For one catalog. A zeroed one is empty. */
struct python_locations {
    struct id_map by_line; /* the key is the code's id, and then the line */
    struct id_map modules; /* by the string of their path */
};

/* NO_ID when memory runs out. */
uint32_t python_locations_get(struct python_locations *locations, struct catalog *catalog,
                              const struct python_codes *codes, uint32_t code, uint32_t line);

void python_locations_free(struct python_locations *locations);

#endif
