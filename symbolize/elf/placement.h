/*
 * Where a mapping lies in an image. The mapping's own file offset holds only for the very file that
 * ran: patchelf moves segments without changing the build id, and a debug file has no offsets.
 */
#ifndef PMC_SYMBOLIZE_ELF_PLACEMENT_H
#define PMC_SYMBOLIZE_ELF_PLACEMENT_H

#include "symbolize/elf/image.h"

struct mapped_range {
    uint64_t start, end, file_offset;
};

/* Whether any segment lies on the page at this offset. */
bool image_loads_offset(const struct image *image, uint64_t file_offset);

/* How many bytes from this offset on lie on the pages of one code segment. */
uint64_t image_code_from(const struct image *image, uint64_t file_offset);

/*
 * Finds the code segment that was mapped, by its address in a program that is not position
 * independent and otherwise by its size. Gives the ELF address of the range's start, and its offset
 * in this image. False when no segment matches.
 */
bool image_place(const struct image *image, struct mapped_range range, uint64_t *address,
                 uint64_t *file_offset);

#endif
