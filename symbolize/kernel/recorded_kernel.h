/* A kernel that is not running now: another machine's, or this one's before a reboot. */
#ifndef PMC_SYMBOLIZE_KERNEL_RECORDED_KERNEL_H
#define PMC_SYMBOLIZE_KERNEL_RECORDED_KERNEL_H

#include <limits.h>
#include <stdio.h>

#include "symbolize/locate/search.h"

struct recorded_kernel_module {
    uint64_t start, end;
    char name[64]; /* in brackets, as /proc/kallsyms has it */
};

struct recorded_kernel {
    char build_id[BUILD_ID_TEXT_BYTES];
    /* The kernel moves at each boot. Where this symbol was tells by how much. */
    char anchor[16];
    uint64_t anchor_address; /* 0 when unknown */
    bool is_running_build;
    VEC(struct recorded_kernel_module) modules;
};

/* Leaves `id` as it is when the kernel does not say. */
void running_kernel_build_id(char id[BUILD_ID_TEXT_BYTES]);

/* Finds the vmlinux with that build id. `release` is as from uname, and may be "". */
bool recorded_kernel_find_vmlinux(const char *build_id, const char *release,
                                  const struct module_search *search, char path[PATH_MAX]);

/* That build's symbols in the format of /proc/kallsyms, in any order and at any base, or NULL. */
FILE *recorded_kernel_symbols(const struct recorded_kernel *kernel,
                              const struct module_search *search);

/* The name of the loadable module that held the address, or NULL. */
const char *recorded_kernel_module_at(const struct recorded_kernel *kernel, uint64_t address);

#endif
