#include "symbolize/locate/process_image.h"

#include <limits.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/uio.h>
#include <unistd.h>

#include "os/maps.h"
#include "os/procfs.h"

#define MAX_IMAGE_BYTES (32 << 20)
#define MAX_PIECES 16

struct piece {
    uint64_t start, end, offset;
};

struct pieces {
    struct piece items[MAX_PIECES];
    size_t count;
};

static int copy_pieces(int32_t pid, const struct pieces *pieces, struct mapped *copy)
{
    uint64_t size = 0;

    for (const struct piece *piece = pieces->items; piece < pieces->items + pieces->count;
         piece++) {
        uint64_t length = piece->end - piece->start;

        if (piece->offset > MAX_IMAGE_BYTES || length > MAX_IMAGE_BYTES - piece->offset)
            return -EFBIG;
        size = piece->offset + length > size ? piece->offset + length : size;
    }
    FILE *memory = procfs_open("/proc/%d/mem", pid);
    if (!memory)
        return error_code(errno);

    int result = size ? mapped_zeros(copy, size) : -ENOENT;
    /* Backwards, so that a page which two segments share is taken from the unwritten one. */
    for (size_t i = pieces->count; i-- && !result;) {
        const struct piece *piece = &pieces->items[i];
        size_t length = (size_t)(piece->end - piece->start);

        if (pread(fileno(memory), copy->bytes + piece->offset, length, (off_t)piece->start) !=
            (ssize_t)length)
            result = -EIO;
    }
    fclose(memory);
    if (result)
        mapped_close(copy);
    return result;
}

size_t process_read(int32_t pid, uint64_t address, void *bytes, size_t size)
{
    struct iovec here = {bytes, size};
    struct iovec there = {(void *)(uintptr_t)address, size};
    ssize_t got = address <= UINTPTR_MAX ? process_vm_readv(pid, &here, 1, &there, 1, 0) : 0;

    return got > 0 ? (size_t)got : 0;
}

int process_own_vdso(struct image **image)
{
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    struct mapped copy;

    if (!header)
        return -ENOENT;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    if (mapped_zeros(&copy, size))
        return -ENOMEM;
    memcpy(copy.bytes, header, size);
    return image_from_memory(&copy, image);
}

int process_vdso(const struct module_request *request, struct image **image)
{
    struct pieces whole = {.items = {{request->start, request->end, 0}}, .count = 1};
    struct mapped copy = {0};
    int result = copy_pieces(request->pid, &whole, &copy);

    return result ? result : image_from_memory(&copy, image);
}

/* The readable mappings in the run of the file's mappings that includes the requested one. */
static void find_pieces(FILE *maps, const struct module_request *request, struct pieces *pieces)
{
    char line[PATH_MAX + 128];
    bool is_found = false;

    while (fgets(line, sizeof(line), maps)) {
        struct maps_line at;

        if (!maps_parse(line, &at) || !at.inode)
            continue;
        bool is_of_file = at.inode == request->identity.inode;
        if (!is_of_file && is_found)
            break;
        if (!is_of_file)
            pieces->count = 0;
        else if (at.readable && pieces->count < MAX_PIECES)
            pieces->items[pieces->count++] = (struct piece){at.start, at.end, at.file_offset};
        is_found |= is_of_file && at.executable && at.start == request->start;
    }
    if (!is_found || pieces->items[0].offset)
        pieces->count = 0;
}

/* The section headers were never loaded, and whatever lies at their offset is something else. */
static void forget_sections(struct mapped *copy)
{
    if (copy->bytes[EI_CLASS] == ELFCLASS64) {
        Elf64_Ehdr *header = (void *)copy->bytes;

        header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    } else {
        Elf32_Ehdr *header = (void *)copy->bytes;

        header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    }
}

int process_library(const struct module_request *request, struct image **image)
{
    struct pieces pieces = {0};
    struct mapped copy = {0};
    FILE *maps = procfs_open("/proc/%d/maps", request->pid);

    if (!maps)
        return error_code(errno);
    find_pieces(maps, request, &pieces);
    fclose(maps);

    int result = copy_pieces(request->pid, &pieces, &copy);
    if (!copy.bytes)
        return result;
    forget_sections(&copy);
    result = image_from_memory(&copy, image);
    if (!result && (*image)->segments.count)
        (*image)->load_bias = pieces.items[0].start - (*image)->segments.items[0].address;
    return result;
}
