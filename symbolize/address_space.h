/*
 * The executable mappings of one process, as of the records seen so far. A change or a search takes
 * time logarithmic in their number. Spaces that share mappings belong to the same thread.
 */
#ifndef PMC_SYMBOLIZE_ADDRESS_SPACE_H
#define PMC_SYMBOLIZE_ADDRESS_SPACE_H

#include "symbolize/module.h"

struct mapping {
    uint64_t start, end, file_offset;
    struct module *module; /* borrowed from its set */
};

/* A zeroed one is empty. */
struct address_space {
    struct mapping_node *root;
    bool
        has_lost_module; /* a mapping may have given way to another module's; the owner resets it */
};

enum mapping_class {
    MAPPING_OF_ANY,
    MAPPING_OF_ELF,     /* a file that is at hand */
    MAPPING_OF_PROGRAM, /* such a file that is no library */
    MAPPING_OF_RUNTIME, /* a file that holds a language runtime */
    MAPPING_OF_JIT,
};

/* No record reports munmap, so a mapping replaces what it overlaps. Returns 0 or -ENOMEM. */
int address_space_map(struct address_space *space, const struct mapping *mapping);

/* Replaces the contents of `space`. The two take memory only for where they come to differ. */
void address_space_share(struct address_space *space, const struct address_space *original);

size_t address_space_count(const struct address_space *space);

/* Valid until the space next changes. NULL when nothing is mapped there. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t address);

/* Likewise, the first mapping of a class that ends after `address`. */
const struct mapping *address_space_next(const struct address_space *space, uint64_t address,
                                         enum mapping_class class);

/* Declares `item`, a pointer to each one of a class in turn. */
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator
#define address_space_for_each(item, space, class)                               \
    for (const struct mapping *item = address_space_next(space, 0, class); item; \
         item = address_space_next(space, item->end, class))
// NOLINTEND(bugprone-macro-parentheses)

/* Leaves it empty. */
void address_space_free(struct address_space *space);

static inline uint64_t mapping_module_address(const struct mapping *mapping, uint64_t address)
{
    return module_address(mapping->module, address,
                          address - mapping->start + mapping->file_offset);
}

#endif
