/* Gives locations that are in a catalog already their final names, lines and inlined calls. */
#ifndef PMC_RESOLVE_NAMER_REVISE_H
#define PMC_RESOLVE_NAMER_REVISE_H

#include "profiler/model/catalog.h"
#include "symbolize/module.h"

struct place {
    uint64_t address; /* the module's own */
    uint32_t location;
};

static inline int compare_places(const void *a, const void *b)
{
    return COMPARE(((const struct place *)a)->address, ((const struct place *)b)->address);
}

struct revision {
    struct catalog *catalog;
    struct progress *progress;
    bool with_lines;
    bool was_stopped;
    bool lacks_files; /* of an earlier recording */
    size_t notices_given, notices_withheld;
    VEC(struct place) places; /* of the module that is revised next */
};

/* Borrows both. End it with namer_end_revision. */
static inline struct revision namer_begin_revision(struct catalog *catalog,
                                                   struct progress *progress, bool with_lines)
{
    return (struct revision){catalog, progress, .with_lines = with_lines};
}

/* The function at an address of the catalog's module `id`. NO_ID when memory runs out. */
uint32_t namer_function_at(struct catalog *catalog, struct module *module, uint32_t id,
                           uint64_t address);

/* What stands for a module's unnamed functions while their starts are yet to be found. */
uint32_t namer_stand_in(struct catalog *catalog, uint32_t id);

/* Moves a location to the function that the module has at `address`. Returns 0 or -ENOMEM. */
int namer_rename(struct catalog *catalog, uint32_t location, struct module *module,
                 uint64_t address);

/* Copies the module's notices to the catalog, up to a limit. Returns 0 or -ENOMEM. */
int namer_pass_notices(struct revision *revision, struct module *module);

/* Revises `places`, and passes on the module's notices. Returns 0 or -ENOMEM. */
int namer_revise(struct revision *revision, struct module *module);

/* Adds notices about the modules that still have a problem, and frees the revision. */
int namer_end_revision(struct revision *revision, bool out_of_memory, struct error *error);

#endif
