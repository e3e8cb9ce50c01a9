/*
 * Asks the kernel for the name of one address, through a BPF program that prints it with %pS. That
 * costs a few thousand instructions, where printing /proc/kallsyms costs a board a hundred million.
 */
#ifndef PMC_OS_KERNEL_LOOKUP_H
#define PMC_OS_KERNEL_LOOKUP_H

#include <stdbool.h>
#include <stdint.h>

struct kernel_lookup {
    int program, exchange; /* descriptors */
    struct {
        uint64_t address;
        char text[632];
    } value;
};

struct kernel_name {
    const char *name;   /* NULL if the address lies in no symbol */
    const char *module; /* in brackets, as in /proc/kallsyms; NULL in the kernel's own code */
};

/* False before Linux 5.13, and without CAP_BPF and CAP_PERFMON. */
bool kernel_lookup_open(struct kernel_lookup *lookup);
void kernel_lookup_close(struct kernel_lookup *lookup);

/* The result is valid until the next call. */
struct kernel_name kernel_lookup_name(struct kernel_lookup *lookup, uint64_t address);

#endif
