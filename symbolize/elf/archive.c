#include "symbolize/elf/archive.h"

#include <elf.h>
#include <stdio.h>
#include <unistd.h>

#include "internal/cursor.h"
#include "symbolize/elf/files.h"

#define PAGE_BYTES 4096
#define MAX_BYTES_BEFORE_CODE (64 << 20)
#define ZIP_HEADER_BYTES 30
#define MAX_ZIP_PADDING 20480 /* enough to align to 16 KB pages */
#define TAR_HEADER_BYTES 512
#define TAR_NAME_BYTES 100
#define TAR_MAGIC_OFFSET 257

bool file_has_elf_magic(int fd, uint64_t offset)
{
    char magic[SELFMAG];

    return pread(fd, magic, SELFMAG, (off_t)offset) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}

/* The name in the zip or tar header that ends where `before` ends, or a failed cursor. */
static struct cursor name_in_header(const uint8_t *before, size_t size)
{
    const uint8_t *tar = before + size - TAR_HEADER_BYTES;

    if (memcmp(tar + TAR_MAGIC_OFFSET, "ustar", 5) == 0)
        return cursor_over(tar, TAR_NAME_BYTES);
    for (size_t back = ZIP_HEADER_BYTES; back <= size; back++) {
        struct cursor header = cursor_over(before + size - back, back);

        if (cursor_u32(&header) != 0x04034b50)
            continue;
        cursor_take(&header, 22); /* from the version to the sizes */
        size_t name_size = cursor_u16(&header);
        size_t extra_size = cursor_u16(&header);
        if (name_size + extra_size == header.left)
            return cursor_split(&header, name_size);
    }
    return (struct cursor){.failed = true};
}

static void read_name(int fd, struct archive_member *member)
{
    uint8_t before[MAX_ZIP_PADDING];
    size_t size = member->offset < sizeof(before) ? (size_t)member->offset : sizeof(before);
    char path[PATH_MAX] = "";

    if (pread(fd, before, size, (off_t)(member->offset - size)) == (ssize_t)size) {
        struct cursor name = name_in_header(before, size);

        if (name.left)
            snprintf(path, sizeof(path), "%.*s", (int)name.left, (const char *)name.at);
    }
    snprintf(member->name, sizeof(member->name), "%.*s", NAME_MAX,
             path + file_directory_length(path));
}

bool archive_find_member(int fd, uint64_t file_offset, struct archive_member *member)
{
    for (uint64_t at = file_offset & ~(uint64_t)(PAGE_BYTES - 1);
         at && file_offset - at < MAX_BYTES_BEFORE_CODE; at -= PAGE_BYTES) {
        if (file_has_elf_magic(fd, at)) {
            member->offset = at;
            read_name(fd, member);
            return true;
        }
    }
    return false;
}
