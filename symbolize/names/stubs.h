/* Names code that has no symbol of its own after the function that it leads to or from. */
#ifndef PMC_SYMBOLIZE_NAMES_STUBS_H
#define PMC_SYMBOLIZE_NAMES_STUBS_H

#include "symbolize/names/symbols.h"

/* Fills an empty index with the procedure linkage tables. Returns 0 or -ENOMEM. */
int stubs_find_tables(struct spans *tables, const struct image *image);

/* Fills an empty table with the PLT entries. `functions` names indirect ones. 0 or -ENOMEM. */
int stubs_load_plt(struct symbols *stubs, const struct image *image,
                   const struct symbols *functions);

/*
 * Many kernels' vDSO exports a lone jump to an unnamed body. Adds a symbol for each such body, and
 * sorts the table again. Returns 0 or -ENOMEM.
 */
int stubs_follow_jumps(struct symbols *symbols, const struct image *image,
                       const struct spans *unwind_ranges);

#endif
