/* Gives libdw only the sections that a job needs, inflated if need be. */
#ifndef PMC_SYMBOLIZE_ELF_DEBUG_SECTIONS_H
#define PMC_SYMBOLIZE_ELF_DEBUG_SECTIONS_H

#include <elfutils/libdw.h>

#include "internal/progress.h"
#include "symbolize/elf/image.h"
#include "symbolize/elf/lazy_section.h"

enum debug_use {
    DEBUG_FOR_FRAMES,
    DEBUG_FOR_SOURCES,     /* may leave sections lazy */
    DEBUG_FOR_SUPPLEMENT,  /* the same sections, all in memory */
    DEBUG_FOR_SPLIT_UNITS, /* only inflates, and leaves `dwarf` NULL */
};

/* A zeroed one is closed. */
struct debug_sections {
    const struct image *image; /* has the sections uncompressed: the original or `inflated` */
    struct image *inflated;
    Dwarf *dwarf; /* NULL if the file holds nothing but strings */

    /* Unless NULL, the bytes of .debug_info or .debug_line must be held before they are read. */
    struct lazy_section *lazy_info, *lazy_line;
};

/* `suffix` is the part of the name after ".debug_". The image may be NULL. */
bool debug_has_section(const struct image *image, const char *suffix);

/*
 * Borrows the image and `progress`. Returns 0, -ENOMEM, -ECANCELED when stopped through `progress`,
 * -ENOTSUP for a compression that this build lacks, or -EBADMSG. Close the sections in any case.
 */
int debug_sections_open(struct debug_sections *sections, const struct image *image,
                        enum debug_use use, struct progress *progress);

struct debug_part {
    const char *suffix;
    struct cursor bytes;
};

/*
 * Has libdw read parts of any images as the sections of one file, of the same class as `like`.
 * Borrows the bytes, and leaves out empty parts. Returns 0 or -ENOMEM.
 */
int debug_sections_borrow(struct debug_sections *sections, const struct image *like,
                          const struct debug_part *parts, size_t count);

void debug_sections_close(struct debug_sections *sections);

/*
 * libdw exits the process when some of its allocations fail. Within `work`, such a failure ends
 * `work` instead, and this returns -ENOMEM. Whatever `work` owns must be reachable from `argument`.
 */
int debug_call_libdw(int (*work)(void *argument), void *argument);

/* Unpacks the symbols that Fedora and others keep in .gnu_debugdata. Fails as above, or -ENOENT. */
int debug_open_mini(const struct image *image, struct image **mini);

#endif
