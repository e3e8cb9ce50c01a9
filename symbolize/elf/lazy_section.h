/*
 * A compressed section of which only the pieces that are held take memory. Every byte has its own
 * place in a range of addresses, so libdw sees an ordinary section; the rest of it reads as zeros.
 *
 * Each function accepts NULL, which stands for a section that is wholly in memory.
 */
#ifndef PMC_SYMBOLIZE_ELF_LAZY_SECTION_H
#define PMC_SYMBOLIZE_ELF_LAZY_SECTION_H

#include "internal/cursor.h"
#include "internal/progress.h"

struct lazy_section;

struct section_extent {
    uint64_t offset, size;
};

/*
 * Borrows the zlib stream, and `size` bytes of mapped_reserve at `place`, which start on a page and
 * share none with anything else. `least_piece` is a multiple of the page size. NULL without memory.
 */
struct lazy_section *lazy_section_new(struct cursor stream, uint8_t *place, size_t size,
                                      size_t least_piece, struct progress *progress);
void lazy_section_free(struct lazy_section *section);

/* Holds nest. What lies outside the section is ignored. */
void lazy_section_hold(struct lazy_section *section, struct section_extent extent);
void lazy_section_release(struct lazy_section *section, struct section_extent extent);

/* The extent of the unit or line table that starts at `offset`. It is empty past the end. */
struct section_extent lazy_section_unit_at(struct lazy_section *section, uint64_t offset);

/* 0, or the first failure: -ENOMEM, -EBADMSG or -ECANCELED. Held bytes may be wrong after one. */
int lazy_section_error(const struct lazy_section *section);

#endif
