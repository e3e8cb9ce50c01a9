#ifndef PMC_SYMBOLIZE_NAMES_DEMANGLE_H
#define PMC_SYMBOLIZE_NAMES_DEMANGLE_H

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

/*
 * The name that a programmer knows for a symbol: demangled, without its version, and without the
 * suffixes of compiler clones. The caller frees it. NULL when memory runs out.
 */
char *demangle(const char *symbol);

/* The same for a Go program, where "main.cold" is a function like any other. */
char *demangle_go(const char *symbol);

/*
 * The same for a file that holds Ada. GNAT writes Pkg.Proc as "pkg__proc", which is a valid C name
 * too, so the caller has to know the language.
 */
char *demangle_ada(const char *symbol);

/* Whether demangle_ada could give another result than demangle. */
bool may_be_ada(const char *symbol);

/* Whether it starts like a symbol of C++, Rust or D. */
static inline bool is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R' ||
                                (symbol[1] == 'D' && (isdigit((unsigned char)symbol[2]) ||
                                                      strcmp(symbol, "_Dmain") == 0)));
}

#endif
