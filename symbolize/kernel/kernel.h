/* The running kernel's symbols. This also implements module_set_kernel. */
#ifndef PMC_SYMBOLIZE_KERNEL_KERNEL_H
#define PMC_SYMBOLIZE_KERNEL_KERNEL_H

#include <stdint.h>

struct kernel;

/* The raw name of the function at an address that module_set_kernel has seen, or NULL. */
const char *kernel_symbol(const struct kernel *kernel, uint64_t address);

void kernel_free(struct kernel *kernel);

#endif
