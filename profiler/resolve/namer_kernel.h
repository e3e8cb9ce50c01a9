/* Goes back from the kernel code in a recording to its vmlinux. */
#ifndef PMC_RESOLVE_NAMER_KERNEL_H
#define PMC_RESOLVE_NAMER_KERNEL_H

#include "profiler/model/catalog.h"
#include "symbolize/module_set.h"

/*
 * As namer_reopen, for a module of the kernel. It has no file unless it is the core, its vmlinux is
 * found, and the recorded names show where that lay: module_offset_shift then leads from a recorded
 * address to the file's.
 */
struct module *namer_reopen_kernel(struct module_set *modules, const struct catalog *catalog,
                                   uint32_t module);

#endif
