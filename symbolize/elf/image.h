/* One ELF file in memory: a program, a library or a debug file. */
#ifndef PMC_SYMBOLIZE_ELF_IMAGE_H
#define PMC_SYMBOLIZE_ELF_IMAGE_H

#include <gelf.h>

#include "internal/cursor.h"
#include "internal/terms.h"
#include "internal/vec.h"
#include "symbolize/elf/files.h"
#include "symbolize/elf/mapped.h"

#define BUILD_ID_MAX_BYTES 20 /* the kernel's limit; a longer one is cut to it */
#define BUILD_ID_TEXT_BYTES (2 * BUILD_ID_MAX_BYTES + 1)

/* The part of a PT_LOAD that the file holds. */
struct segment {
    uint64_t address, offset, size;
    bool is_code;
};

struct image {
    struct mapped file;
    Elf *elf;
    enum arch arch;
    VEC(struct segment) segments;
    char build_id[BUILD_ID_TEXT_BYTES]; /* lower-case hex, or "" */
    uint64_t load_bias; /* if it was copied from a process, whose linker may have added this */

    /* To notice that the file is written to. NULL and zeros for an image made in memory. */
    char *path;
    struct stat status;
    struct cursor build_id_note;
    uint64_t head_hash; /* of the headers and that note */
};

/*
 * These return 0 or a negative errno, -ENOEXEC for another kind of file. A file of at most
 * `copy_limit` bytes is read at once, so that no later change to it matters.
 */
int image_open(int root, const char *path, enum link_policy links, uint64_t copy_limit,
               struct image **image);
/* The image begins at `offset`, a multiple of the page size, and runs to the end of the file. */
int image_from_fd(int fd, uint64_t offset, const char *path, uint64_t copy_limit,
                  struct image **image);
/* Takes over the memory, which has no file behind it, even when it fails. */
int image_from_memory(struct mapped *memory, struct image **image);

void image_free(struct image *image);

/* False once the file was truncated or overwritten: discard what was last read from it. */
bool image_is_intact(const struct image *image);

/* The next section after `previous` (NULL to begin) that has contents, with its header and name. */
Elf_Scn *image_next_section(const struct image *image, Elf_Scn *previous, GElf_Shdr *header,
                            const char **name);

/* A section that has contents, or NULL. */
Elf_Scn *image_section(const struct image *image, const char *name, GElf_Shdr *header);

/* A section as it is stored. The cursor has failed if there is no such section. */
struct cursor image_section_bytes(const struct image *image, const char *name);

/* The value of a symbol that it defines, or 0. This reads through its symbol tables. */
uint64_t image_symbol_value(const struct image *image, const char *name);

/* The same, among its dynamic symbols alone. */
uint64_t image_exported_value(const struct image *image, const char *name);

bool image_program_header(const struct image *image, uint32_t type, GElf_Phdr *header);

/* These give a failed cursor for what lies outside the file. The second ends with its segment. */
struct cursor image_bytes_at_offset(const struct image *image, uint64_t offset, uint64_t size);
struct cursor image_bytes_at(const struct image *image, uint64_t address);

/* What is left of `bytes` from `offset` on. */
static inline struct cursor cursor_from(struct cursor bytes, uint64_t offset)
{
    cursor_take(&bytes, offset);
    return bytes;
}

/* False for a debug file, which only describes code. */
bool image_has_code(const struct image *image);

/* Tells builds apart where there is no build id. Stripping does not change it. */
uint64_t image_code_checksum(const struct image *image);

/* The memory that it takes as a copy of its file; 0 for one that is mapped, and for NULL. */
static inline size_t image_copied_bytes(const struct image *image)
{
    return image && image->path && !image->file.link ? image->file.size : 0;
}

static inline unsigned image_word_size(const struct image *image)
{
    return gelf_getclass(image->elf) == ELFCLASS64 ? 8 : 4;
}

void build_id_format(const uint8_t *bytes, size_t size, char text[BUILD_ID_TEXT_BYTES]);

/* Fills `text`, if it is still "", from a run of ELF notes. */
void build_id_from_notes(struct cursor notes, char text[BUILD_ID_TEXT_BYTES]);

/* Old perf.data files pad short ids with zeros. An empty id matches nothing. */
bool image_has_build_id(const struct image *image, const char *build_id);

#endif
