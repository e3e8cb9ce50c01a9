/* The running kernel's version and settings. */
#ifndef PMC_OS_KERNEL_H
#define PMC_OS_KERNEL_H

#include <stdbool.h>
#include <stdint.h>

/* False when the version cannot be read. Prefer trying a feature, where that is possible. */
bool kernel_is_older_than(unsigned major, unsigned minor);

/* The setting that makes a kernel warning stop the machine, such as "kernel.panic_on_warn", or
 * NULL. */
const char *kernel_panics_on_warning(void);

/* In samples a second. The kernel lowers it by itself whenever sampling interrupts are slow. */
uint64_t kernel_max_sample_rate(void);

#endif
