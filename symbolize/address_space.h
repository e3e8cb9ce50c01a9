/* The executable mappings of one process, as of the records seen so far. */
#ifndef PMC_SYMBOLIZE_ADDRESS_SPACE_H
#define PMC_SYMBOLIZE_ADDRESS_SPACE_H

#include "internal/vec.h"
#include "symbolize/module.h"

struct mapping {
    uint64_t start, end, file_offset;
    struct module *module; /* borrowed from its set */
};

/* A zeroed one is empty. */
struct address_space {
    VEC(struct mapping) mappings; /* sorted and disjoint */
    bool has_lost_module;         /* a mapping gave way to another module's; the owner resets it */
};

/* No record reports munmap, so a mapping replaces what it overlaps. Returns 0 or -ENOMEM. */
int address_space_map(struct address_space *space, const struct mapping *mapping);

/* Replaces the contents of `space`. Returns 0 or -ENOMEM. */
int address_space_copy(struct address_space *space, const struct address_space *original);

/* Valid until the space next changes. NULL when nothing is mapped there. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t address);

/* The start of the first mapping of an ELF file that starts after `address`; at most `limit`. */
uint64_t address_space_next_file(const struct address_space *space, uint64_t address,
                                 uint64_t limit);

void address_space_free(struct address_space *space);

static inline uint64_t mapping_module_address(const struct mapping *mapping, uint64_t address)
{
    return module_address(mapping->module, address,
                          address - mapping->start + mapping->file_offset);
}

#endif
