/* Finds a library that was mapped straight from inside another file, as Android's loader does. */
#ifndef PMC_SYMBOLIZE_ELF_ARCHIVE_H
#define PMC_SYMBOLIZE_ELF_ARCHIVE_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

struct archive_member {
    uint64_t offset;
    char name[NAME_MAX + 1]; /* its base name in a zip or tar archive, or "" */
};

bool file_has_elf_magic(int fd, uint64_t offset);

/* The nearest ELF file that starts on a page after the first, at or before `file_offset`. */
bool archive_find_member(int fd, uint64_t file_offset, struct archive_member *member);

#endif
