#include "symbolize/elf/image.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "internal/error.h"
#include "internal/hash.h"
#include "internal/inflate.h"

#define HEAD_BYTES 1024 /* holds the ELF header and the program headers */
#define CHECKSUM_BLOCKS 64
#define CHECKSUM_BLOCK_BYTES 65536

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

static enum arch arch_of(unsigned machine)
{
    switch (machine) {
    case EM_X86_64:
        return ARCH_X86_64;
    case EM_386:
        return ARCH_X86_32;
    case EM_ARM:
        return ARCH_ARM;
    case EM_AARCH64:
        return ARCH_AARCH64;
    default:
        return ARCH_UNKNOWN;
    }
}

void build_id_format(const uint8_t *bytes, size_t size, char text[BUILD_ID_TEXT_BYTES])
{
    for (size_t i = 0; i < size && i < BUILD_ID_MAX_BYTES; i++) {
        *text++ = "0123456789abcdef"[bytes[i] >> 4];
        *text++ = "0123456789abcdef"[bytes[i] & 15];
    }
    *text = 0;
}

bool image_has_build_id(const struct image *image, const char *build_id)
{
    size_t length = strlen(image->build_id);

    return length && strncmp(image->build_id, build_id, length) == 0 &&
           !build_id[length + strspn(build_id + length, "0")];
}

void build_id_from_notes(struct cursor notes, char text[BUILD_ID_TEXT_BYTES])
{
    while (notes.left && !text[0]) {
        uint64_t name_size = cursor_u32(&notes);
        uint64_t size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        const uint8_t *name = cursor_take(&notes, (name_size + 3) & ~UINT64_C(3));
        const uint8_t *id = cursor_take(&notes, size);

        if (name && id && type == NT_GNU_BUILD_ID && name_size == 4 && memcmp(name, "GNU", 4) == 0)
            build_id_format(id, (size_t)size, text);
        cursor_take(&notes, -size & 3);
    }
}

static void read_build_id(struct image *image, struct cursor notes)
{
    if (!image->build_id[0])
        image->build_id_note = notes;
    build_id_from_notes(notes, image->build_id);
}

static int read_program_headers(struct image *image)
{
    GElf_Phdr header;

    for (int i = 0; gelf_getphdr(image->elf, i, &header); i++) {
        struct cursor bytes = image_bytes_at_offset(image, header.p_offset, header.p_filesz);
        struct segment segment = {header.p_vaddr, header.p_offset, bytes.left,
                                  header.p_flags & PF_X};

        if (header.p_type == PT_NOTE)
            read_build_id(image, bytes);
        if (header.p_type == PT_LOAD && bytes.left && vec_push(&image->segments, segment))
            return -ENOMEM;
    }
    return 0;
}

static uint64_t hash_start(struct cursor bytes)
{
    return hash_bytes(bytes.at, bytes.left < HEAD_BYTES ? bytes.left : HEAD_BYTES);
}

static uint64_t hash_head(const struct image *image)
{
    return hash_mix(hash_start(cursor_over(image->file.bytes, image->file.size)),
                    hash_start(image->build_id_note));
}

static int parse(struct image *image)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    GElf_Ehdr header;

    pthread_once(&once, start_libelf);
    image->elf = elf_memory((char *)image->file.bytes, image->file.size);
    if (!image->elf || !gelf_getehdr(image->elf, &header) || header.e_ident[EI_DATA] != ELFDATA2LSB)
        return -ENOEXEC;
    image->arch = arch_of(header.e_machine);
    /* The section comes first, since a debug file's program headers may point at nothing. */
    read_build_id(image, image_section_bytes(image, ".note.gnu.build-id"));
    int result = read_program_headers(image);
    image->head_hash = hash_head(image);
    return result;
}

static int finish_opening(struct image *image, int result, struct image **opened)
{
    if (!result)
        result = parse(image);
    if (result)
        image_free(image);
    *opened = result ? NULL : image;
    return result;
}

static int load_file(struct image *image, int fd, uint64_t offset, uint64_t copy_limit)
{
    struct stat after;

    if (fstat(fd, &image->status))
        return error_code(errno);
    uint64_t size = (uint64_t)image->status.st_size - offset;
    if (size < sizeof(Elf64_Ehdr) || offset > (uint64_t)image->status.st_size)
        return -ENOEXEC;
    if (size > copy_limit)
        return mapped_open(&image->file, fd, offset, size);

    int result = mapped_copy(&image->file, fd, offset, size);
    if (!result && fstat(fd, &after) == 0 &&
        timespec_ns(after.st_mtim) != timespec_ns(image->status.st_mtim))
        return -ESTALE;
    return result;
}

int image_from_fd(int fd, uint64_t offset, const char *path, uint64_t copy_limit,
                  struct image **opened)
{
    struct image *image = calloc(1, sizeof(*image));

    if (!image)
        return -ENOMEM;
    image->path = strdup(path);
    return finish_opening(image, image->path ? load_file(image, fd, offset, copy_limit) : -ENOMEM,
                          opened);
}

int image_open(int root, const char *path, enum link_policy links, uint64_t copy_limit,
               struct image **image)
{
    struct stat status;
    int fd = file_open_regular(root, path, links, &status);

    if (fd < 0)
        return fd;
    int result = image_from_fd(fd, 0, path, copy_limit, image);
    close(fd);
    return result;
}

int image_from_memory(struct mapped *memory, struct image **opened)
{
    struct image *image = calloc(1, sizeof(*image));

    if (!image) {
        mapped_close(memory);
        return -ENOMEM;
    }
    image->file = *memory;
    *memory = (struct mapped){0};
    return finish_opening(image, 0, opened);
}

void image_free(struct image *image)
{
    if (!image)
        return;
    elf_end(image->elf);
    mapped_close(&image->file);
    vec_free(&image->segments);
    free(image->path);
    free(image);
}

bool image_is_intact(const struct image *image)
{
    struct stat now;

    if (!image->file.link)
        return true;
    if (hash_head(image) != image->head_hash || image->file.was_cut)
        return false;
    if (stat(image->path, &now) || !same_inode(&now, &image->status))
        return true;
    /* The build id is unchanged, so a new date or added bytes do not matter. */
    if (image->build_id[0])
        return now.st_size >= image->status.st_size;
    return now.st_size == image->status.st_size &&
           timespec_ns(now.st_mtim) == timespec_ns(image->status.st_mtim);
}

Elf_Scn *image_next_section(const struct image *image, Elf_Scn *previous, GElf_Shdr *header,
                            const char **name)
{
    size_t names;

    if (elf_getshdrstrndx(image->elf, &names))
        return NULL;
    for (Elf_Scn *section = previous; (section = elf_nextscn(image->elf, section));) {
        if (!gelf_getshdr(section, header) || header->sh_type == SHT_NOBITS || !header->sh_size)
            continue;
        *name = elf_strptr(image->elf, names, header->sh_name);
        if (*name)
            return section;
    }
    return NULL;
}

Elf_Scn *image_section(const struct image *image, const char *name, GElf_Shdr *header)
{
    Elf_Scn *section = NULL;
    const char *found;

    while ((section = image_next_section(image, section, header, &found)))
        if (strcmp(found, name) == 0)
            break;
    return section;
}

struct cursor image_section_bytes(const struct image *image, const char *name)
{
    GElf_Shdr header;

    if (!image_section(image, name, &header))
        return (struct cursor){.failed = true};
    return image_bytes_at_offset(image, header.sh_offset, header.sh_size);
}

bool image_program_header(const struct image *image, uint32_t type, GElf_Phdr *header)
{
    for (int i = 0; gelf_getphdr(image->elf, i, header); i++)
        if (header->p_type == type)
            return true;
    return false;
}

struct cursor image_bytes_at_offset(const struct image *image, uint64_t offset, uint64_t size)
{
    struct cursor file = cursor_over(image->file.bytes, image->file.size);

    cursor_take(&file, offset);
    return cursor_split(&file, size);
}

struct cursor image_bytes_at(const struct image *image, uint64_t address)
{
    vec_for_each(segment, &image->segments) {
        uint64_t into = address - segment->address;

        if (into < segment->size)
            return image_bytes_at_offset(image, segment->offset + into, segment->size - into);
    }
    return (struct cursor){.failed = true};
}

bool image_has_code(const struct image *image)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) && header.sh_size)
            return header.sh_type != SHT_NOBITS;
    vec_for_each(segment, &image->segments)
        if (segment->is_code)
            return true;
    return false;
}

/*
 * Of large code only 64 blocks are summed, since recording waits for this. That is enough: when a
 * function moves, the calls to it change all over the code.
 */
static uint32_t sampled_crc(uint32_t crc, struct cursor code)
{
    size_t stride = code.left / CHECKSUM_BLOCKS;

    if (stride <= CHECKSUM_BLOCK_BYTES)
        return checksum_extend(crc, code);
    for (size_t i = 0; i < CHECKSUM_BLOCKS; i++)
        crc = checksum_extend(crc, cursor_over(code.at + i * stride, CHECKSUM_BLOCK_BYTES));
    return crc;
}

uint64_t image_code_checksum(const struct image *image)
{
    GElf_Ehdr header;
    uint64_t size = 0;
    uint32_t crc = 0;

    if (!gelf_getehdr(image->elf, &header))
        return 0;
    vec_for_each(segment, &image->segments) {
        struct cursor code = image_bytes_at_offset(image, segment->offset, segment->size);

        /* A segment may begin with the headers, which stripping rewrites. */
        if (!segment->offset)
            cursor_take(&code, header.e_phoff + (uint64_t)header.e_phnum * header.e_phentsize);
        if (segment->is_code && code.left) {
            crc = sampled_crc(crc, code);
            size += code.left;
        }
    }
    return size << 32 | crc;
}

static uint64_t value_in_table(const struct image *image, const char *table, const char *name)
{
    GElf_Shdr header = {0};
    Elf_Data *data = elf_getdata(image_section(image, table, &header), NULL);
    GElf_Sym symbol;

    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        const char *found = elf_strptr(image->elf, header.sh_link, symbol.st_name);

        if (found && symbol.st_shndx != SHN_UNDEF && !strcmp(found, name))
            return symbol.st_value;
    }
    return 0;
}

uint64_t image_exported_value(const struct image *image, const char *name)
{
    return value_in_table(image, ".dynsym", name);
}

uint64_t image_symbol_value(const struct image *image, const char *name)
{
    uint64_t value = image_exported_value(image, name);

    return value ? value : value_in_table(image, ".symtab", name);
}
