/* Copies an ELF image out of a live process, for code that has no file or whose file is gone. */
#ifndef PMC_SYMBOLIZE_LOCATE_PROCESS_IMAGE_H
#define PMC_SYMBOLIZE_LOCATE_PROCESS_IMAGE_H

#include "symbolize/locate/search.h"

/* These return 0 or a negative errno. */
int process_own_vdso(struct image **image);
int process_vdso(const struct module_request *request, struct image **image);

/* Puts a library together from its mappings. It has unwind tables and exported names only. */
int process_library(const struct module_request *request, struct image **image);

/* Reads as many of the bytes as are mapped, and returns how many that was. */
size_t process_read(int32_t pid, uint64_t address, void *bytes, size_t size);

#endif
