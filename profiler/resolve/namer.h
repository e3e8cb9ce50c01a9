/* Enters the symbolizer's modules, names and lines into a catalog, once per address. */
#ifndef PMC_RESOLVE_NAMER_H
#define PMC_RESOLVE_NAMER_H

#include "internal/progress.h"
#include "profiler/model/catalog.h"
#include "symbolize/module_set.h"

struct namer;

/* Borrows both. NULL when memory runs out. */
struct namer *namer_new(struct catalog *catalog, struct module_set *modules);
void namer_free(struct namer *namer);

/*
 * The location of a module's address, named from its symbols. Called for every frame, so a
 * known address costs one hash look-up. NO_ID when memory runs out.
 */
uint32_t namer_locate(struct namer *namer, struct module *module, uint64_t address);

/*
 * On 32-bit ARM, finding where a function with no symbol begins costs as much as unwinding through
 * it. After this call such code is "MODULE+0x?" until namer_catch_up or namer_finish gets to it.
 */
void namer_postpone_starts(struct namer *namer);

/* Call it now and then. It takes at most a small share of the time. Returns 0 or -ENOMEM. */
int namer_catch_up(struct namer *namer);

/*
 * Call it after the last sample. It names JIT code whose map was written late, adds a notice for
 * each module that could not be named, and, if `with_lines`, adds lines and inlined calls.
 * Stopping through `progress` is no error: it leaves a notice.
 */
int namer_finish(struct namer *namer, bool with_lines, struct progress *progress,
                 struct error *error);

/* Improves the names and lines of a loaded recording from the files that `search` leads to. */
int namer_improve(struct catalog *catalog, const struct module_search *search, bool only_kernel,
                  struct progress *progress, struct error *error);

/*
 * Names the generated code of a loaded recording from perf maps that were written after it: those
 * in --symfs, and on the machine that made it those in /tmp.
 */
int namer_apply_late_maps(struct catalog *catalog, const struct module_search *search,
                          struct error *error);

/*
 * Opens the file of a catalog's module again, by its identity, for module_bytes and
 * module_function_range. If it is not found, module_problem says why. NULL when memory runs out.
 */
struct module *namer_reopen(struct module_set *modules, const struct catalog *catalog,
                            uint32_t module);

/* Where a location lies in what namer_reopen gave for its module. */
uint64_t namer_reopened_address(const struct module *module, const struct catalog *catalog,
                                const struct location *location);

#endif
