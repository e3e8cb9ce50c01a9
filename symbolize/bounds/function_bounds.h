/* Where a function begins and ends, with or without a symbol. */
#ifndef PMC_SYMBOLIZE_BOUNDS_FUNCTION_BOUNDS_H
#define PMC_SYMBOLIZE_BOUNDS_FUNCTION_BOUNDS_H

#include "symbolize/module.h"

/* Its symbol's range, or for stripped code its unwind range; on 32-bit ARM, a guess from the code.
 */
bool module_function_range(struct module *module, uint64_t address, struct code_range *range);

/* The start of that range, which is quicker to find, or else `address` itself. */
uint64_t module_function_start(struct module *module, uint64_t address);

/* Whether the address has no name, and only a search of the instructions finds its start. */
bool module_function_start_is_costly(struct module *module, uint64_t address);

#endif
