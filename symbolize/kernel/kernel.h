/* The kernel's symbols. Its parts are the core, each loadable module, and its BPF programs. */
#ifndef PMC_SYMBOLIZE_KERNEL_KERNEL_H
#define PMC_SYMBOLIZE_KERNEL_KERNEL_H

#include "symbolize/locate/search.h"

#define KERNEL_CORE_NAME "[kernel]"

struct kernel;

/* Borrows both. NULL when memory runs out. */
struct kernel *kernel_new(const struct locator *locator, struct module_log *log);
void kernel_free(struct kernel *kernel);

/* The number of the part that holds `address`. The core is 0, and also stands for "unknown". */
uint32_t kernel_part_at(struct kernel *kernel, uint64_t address);
const char *kernel_part_name(const struct kernel *kernel, uint32_t part);

/* That of the core, in lower-case hex, or "". */
const char *kernel_build_id(const struct kernel *kernel);

/* The function at an address that kernel_part_at has seen, or NULL. Valid until the next call. */
const char *kernel_function_name(struct kernel *kernel, uint64_t address);

#endif
