#ifndef PMC_SYMBOLIZE_NAMES_DEMANGLE_H
#define PMC_SYMBOLIZE_NAMES_DEMANGLE_H

#include <stdbool.h>

/*
 * The name that a programmer knows for a symbol: demangled, without its version, and without the
 * suffixes of compiler clones. The caller frees it. NULL when memory runs out.
 */
char *demangle(const char *symbol);

/* The same for a Go program, where "main.cold" is a function like any other. */
char *demangle_go(const char *symbol);

static inline bool is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

#endif
