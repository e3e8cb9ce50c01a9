/*
 * Enters a process's mappings into its address space. Some programs move their own code onto huge
 * pages, which the kernel reports as anonymous memory: that code stays with its file.
 */
#ifndef PMC_SYMBOLIZE_MAPPINGS_H
#define PMC_SYMBOLIZE_MAPPINGS_H

#include "symbolize/address_space.h"
#include "symbolize/module_set.h"

/* Returns 0 or -ENOMEM. */
int mappings_add(struct module_set *set, struct address_space *space,
                 const struct module_request *request);

#endif
