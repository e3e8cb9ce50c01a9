/* Telling the profiled program's own code from the system's, by paths and names alone. */
#ifndef PMC_ANALYSIS_OWN_CODE_H
#define PMC_ANALYSIS_OWN_CODE_H

#include "profiler/model/catalog.h"

/* The kernel, a system library or an interpreter. Unknown code is not: it is a gap, and must show.
 */
bool is_system_module(const struct catalog *catalog, const struct module_info *module);

/* Generated code of a runtime's library or of an installed package. Only its name can tell. */
bool is_system_generated(const struct catalog *catalog, uint32_t function);

/* The kernel or the C library, which makes the system calls for every other. */
bool is_kernel_or_libc(const struct catalog *catalog, const struct module_info *module);

/* A standard library's source, whose templates and generics are compiled into the program. */
bool is_system_source(const char *path);

#endif
