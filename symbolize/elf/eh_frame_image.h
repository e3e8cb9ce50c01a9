/* libdw reads unwind tables only from ELF files, so a bare table is wrapped in one. */
#ifndef PMC_SYMBOLIZE_ELF_EH_FRAME_IMAGE_H
#define PMC_SYMBOLIZE_ELF_EH_FRAME_IMAGE_H

#include "symbolize/elf/image.h"

/* An image whose .eh_frame is a copy of `table`, at `address`. Returns 0 or a negative errno. */
int eh_frame_image(uint16_t machine, uint64_t address, struct cursor table, struct image **image);

#endif
