/* Runtimes compile a function again as it gets hot, and mark each tier in its name. */
#ifndef PMC_SYMBOLIZE_JIT_TIERS_H
#define PMC_SYMBOLIZE_JIT_TIERS_H

#include <stdbool.h>

/* Whether it has the mark of V8's baseline compiler, as "JS:^f" does. */
bool jit_name_is_v8_baseline(const char *name);

/* Removes the mark in place, so that all tiers are one function: "JS:*f" becomes "JS:f". */
void jit_name_drop_tier(char *name);

#endif
