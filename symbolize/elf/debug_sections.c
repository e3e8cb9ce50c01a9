/*
 * libdw inflates every debug section when it opens a file, location lists included, and before
 * 0.189 knows no zstd. So the wanted sections are inflated here, into a small ELF file in memory.
 * Opening the debug file of Debian 12's libc takes 19 ms of CPU time so, and 55 ms in libdw 0.188.
 */
#include "symbolize/elf/debug_sections.h"

#include <setjmp.h>
#include <stdio.h>

#if HAVE_LZMA
#include <lzma.h>
#endif
#if HAVE_ZSTD
#include <zstd.h>
#endif

#include "internal/buffer.h"
#include "internal/inflate.h"
#include "symbolize/elf/inflated_cache.h"

#define NOT_COMPRESSED 0
#define COMPRESSED_BY_ZSTD 2 /* ELFCOMPRESS_ZSTD, which glibc defines from 2.37 */
#define MAX_EXPANSION 1024
#define MAX_MINI_BYTES (128 << 20)
#define MAX_EAGER_BYTES (32 << 20) /* in a larger file, units and line tables are lazy */
#define LAZY_PIECE_BYTES (2 << 20) /* a huge page */
#define SECTION_NAME_BYTES 24
#define SECTION_ALIGNMENT 16
#define MAX_SECTIONS 11
#define FIRST_OWN_SECTION 2 /* after the null section and that of the names */

#define SOURCE_SECTIONS                                                                           \
    "abbrev", "str", "str_offsets", "types", "line_str", "addr", "ranges", "rnglists", "aranges", \
        "line", "info"

static const char *const wanted_sections[][MAX_SECTIONS] = {
    [DEBUG_FOR_FRAMES] = {"frame"},
    [DEBUG_FOR_SOURCES] = {SOURCE_SECTIONS},
    [DEBUG_FOR_SUPPLEMENT] = {SOURCE_SECTIONS},
    [DEBUG_FOR_SPLIT_UNITS] = {"info.dwo", "abbrev.dwo", "str.dwo", "str_offsets.dwo",
                               "rnglists.dwo", "cu_index"},
};

struct stored_section {
    const char *suffix;
    struct cursor bytes;
    uint32_t compression;
    uint64_t size;              /* once inflated */
    uint64_t offset;            /* in the new file */
    struct lazy_section **lazy; /* where to put it, if it is not to be inflated at once */
};

struct plan {
    struct stored_section sections[MAX_SECTIONS];
    size_t count;
    uint64_t inflated_size;
    bool is_compressed, is_worth_keeping;
};

static bool find_stored(const struct image *image, const char *suffix, struct stored_section *found)
{
    unsigned word = image_word_size(image);
    char name[SECTION_NAME_BYTES];
    GElf_Shdr header;

    snprintf(name, sizeof(name), ".debug_%s", suffix);
    bool has_old_name = !image_section(image, name, &header);
    snprintf(name, sizeof(name), ".zdebug_%s", suffix);
    if (has_old_name && !image_section(image, name, &header))
        return false;

    struct cursor bytes = image_bytes_at_offset(image, header.sh_offset, header.sh_size);
    *found = (struct stored_section){.suffix = suffix, .size = bytes.left};
    if (has_old_name) {
        cursor_take(&bytes, strlen("ZLIB"));
        found->compression = ELFCOMPRESS_ZLIB;
        found->size = __builtin_bswap64(cursor_u64(&bytes));
    } else if (header.sh_flags & SHF_COMPRESSED) {
        found->compression = (uint32_t)cursor_uint(&bytes, word);
        found->size = cursor_uint(&bytes, word);
        cursor_take(&bytes, word);
    }
    found->bytes = bytes;
    return !bytes.failed;
}

bool debug_has_section(const struct image *image, const char *suffix)
{
    struct stored_section section;

    return image && find_stored(image, suffix, &section);
}

static int inflate_section(const struct stored_section *section, uint8_t *to)
{
    size_t size = (size_t)section->size;

    switch (section->compression) {
    case NOT_COMPRESSED:
        if (size != section->bytes.left)
            return -EBADMSG;
        memcpy(to, section->bytes.at, size);
        return 0;
    case ELFCOMPRESS_ZLIB:
        return inflate_exactly(section->bytes, to, size);
#if HAVE_ZSTD
    case COMPRESSED_BY_ZSTD:
        return ZSTD_decompress(to, size, section->bytes.at, section->bytes.left) == size ? 0
                                                                                         : -EBADMSG;
#endif
    default:
        return -ENOTSUP;
    }
}

static void put_section_header(struct buffer *out, unsigned word, size_t name, uint32_t type,
                               uint64_t offset, uint64_t size)
{
    buffer_uint(out, name * SECTION_NAME_BYTES, 4);
    buffer_uint(out, type, 4);
    buffer_uint(out, 0, word); /* flags */
    buffer_uint(out, 0, word); /* address */
    buffer_uint(out, offset, word);
    buffer_uint(out, size, word);
    buffer_uint(out, 0, 8);    /* link and info */
    buffer_uint(out, 1, word); /* alignment */
    buffer_uint(out, 0, word); /* entry size */
}

/*
 * Writes the ELF header, the section headers and their names, and places the sections after them.
 * Returns the file's size.
 */
static uint64_t lay_out(const struct image *original, struct plan *plan, struct buffer *out)
{
    unsigned word = image_word_size(original);
    size_t header_size = word == 8 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
    size_t entry_size = word == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
    size_t entry_count = FIRST_OWN_SECTION + plan->count;
    size_t names_offset = header_size + entry_count * entry_size;
    size_t names_size = (plan->count + 1) * SECTION_NAME_BYTES;
    uint64_t end = names_offset + names_size;

    buffer_append(out, original->file.bytes, offsetof(Elf64_Ehdr, e_entry));
    buffer_uint(out, 0, word); /* entry point */
    buffer_uint(out, 0, word); /* program headers */
    buffer_uint(out, header_size, word);
    buffer_uint(out, 0, 4); /* flags */
    buffer_uint(out, header_size, 2);
    buffer_uint(out, 0, 4); /* size and count of program headers */
    buffer_uint(out, entry_size, 2);
    buffer_uint(out, entry_count, 2);
    buffer_uint(out, 1, 2); /* the section that holds the names */

    put_section_header(out, word, 0, SHT_NULL, 0, 0);
    put_section_header(out, word, 0, SHT_STRTAB, names_offset, names_size);
    for (size_t i = 0; i < plan->count; i++) {
        struct stored_section *section = &plan->sections[i];
        uint64_t alignment = section->lazy ? LAZY_PIECE_BYTES : SECTION_ALIGNMENT;

        section->offset = end + (-end & (alignment - 1));
        end = section->offset + section->size;
        if (section->lazy)
            end += -end & (alignment - 1);
        put_section_header(out, word, i + 1, SHT_PROGBITS, section->offset, section->size);
    }
    for (size_t i = 0; i <= plan->count; i++) {
        char name[SECTION_NAME_BYTES] = "";

        if (i)
            snprintf(name, sizeof(name), ".debug_%s", plan->sections[i - 1].suffix);
        buffer_append(out, name, sizeof(name));
    }
    return end;
}

static int place_section(const struct stored_section *section, struct mapped *memory,
                         struct progress *progress)
{
    uint8_t *place = memory->bytes + section->offset;

    if (!progress_keep_going(progress, "inflating debug information", section->offset,
                             memory->size))
        return -ECANCELED;
    if (!section->lazy)
        return inflate_section(section, place);
    *section->lazy =
        lazy_section_new(section->bytes, place, (size_t)section->size, LAZY_PIECE_BYTES, progress);
    return *section->lazy ? 0 : -ENOMEM;
}

/* Lazy sections come last. */
static int make_file(const struct plan *plan, const struct buffer *headers, uint64_t size,
                     struct progress *progress, struct image **inflated)
{
    struct mapped memory = {0};
    uint64_t eager_size = headers->size;

    for (size_t i = 0; i < plan->count && !plan->sections[i].lazy; i++)
        eager_size = plan->sections[i].offset + plan->sections[i].size;

    int result =
        mapped_reserve(&memory, size) ? -ENOMEM : mapped_commit(memory.bytes, (size_t)eager_size);
    if (!result)
        memcpy(memory.bytes, headers->bytes, headers->size);
    for (size_t i = 0; i < plan->count && !result; i++)
        result = place_section(&plan->sections[i], &memory, progress);
    if (!result)
        return image_from_memory(&memory, inflated);
    mapped_close(&memory);
    return result;
}

static uint32_t checksum_of_origin(const struct plan *plan, const struct buffer *headers)
{
    uint32_t checksum = checksum_extend(0, cursor_over(headers->bytes, headers->size));

    for (size_t i = 0; i < plan->count; i++)
        checksum = checksum_extend(checksum, plan->sections[i].bytes);
    return checksum;
}

static int inflate_all(const struct image *original, struct plan *plan, struct progress *progress,
                       struct image **inflated)
{
    struct buffer headers = {0};
    struct inflated_key key = {original->build_id, .size = lay_out(original, plan, &headers)};
    bool uses_cache = plan->is_worth_keeping && !headers.failed;
    int result = headers.failed ? -ENOMEM : 0;

    if (uses_cache) {
        key.origin = checksum_of_origin(plan, &headers);
        *inflated = inflated_cache_load(&key);
    }
    if (!result && !*inflated) {
        result = make_file(plan, &headers, key.size, progress, inflated);
        if (!result && uses_cache && image_is_intact(original))
            inflated_cache_save(&key, *inflated);
    }
    buffer_free(&headers);
    return result;
}

static _Thread_local jmp_buf *out_of_memory_exit;

__attribute__((noreturn)) static void leave_libdw(void)
{
    longjmp(*out_of_memory_exit, 1);
}

int debug_call_libdw(int (*work)(void *argument), void *argument)
{
    jmp_buf *outer = out_of_memory_exit;
    jmp_buf here;

    out_of_memory_exit = &here;
    if (setjmp(here)) {
        out_of_memory_exit = outer;
        return -ENOMEM;
    }
    int result = work(argument);
    out_of_memory_exit = outer;
    return result;
}

static Dwarf *begin_dwarf(const struct image *image)
{
    Dwarf *dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);

    if (dwarf)
        dwarf_new_oom_handler(dwarf, leave_libdw);
    return dwarf;
}

/* Goes from the end, since nothing that is inflated at once may follow a lazy section. */
static void choose_lazy_sections(struct plan *plan, struct debug_sections *sections)
{
    for (size_t i = plan->count; i-- && plan->sections[i].compression == ELFCOMPRESS_ZLIB;) {
        struct stored_section *section = &plan->sections[i];

        if (strcmp(section->suffix, "info") == 0)
            section->lazy = &sections->lazy_info;
        else if (strcmp(section->suffix, "line") == 0)
            section->lazy = &sections->lazy_line;
        else
            break;
    }
}

int debug_sections_open(struct debug_sections *sections, const struct image *image,
                        enum debug_use use, struct progress *progress)
{
    const char *const *wanted = wanted_sections[use];
    struct plan plan = {0};

    *sections = (struct debug_sections){.image = image};
    for (size_t i = 0; i < MAX_SECTIONS && wanted[i]; i++) {
        struct stored_section *section = &plan.sections[plan.count];

        if (!find_stored(image, wanted[i], section))
            continue;
        if (section->size / MAX_EXPANSION > section->bytes.left)
            return -EBADMSG;
        plan.is_compressed |= section->compression != NOT_COMPRESSED;
        plan.inflated_size += section->size;
        plan.count++;
    }
    if (plan.inflated_size <= MAX_EAGER_BYTES)
        plan.is_worth_keeping = plan.inflated_size >= INFLATED_CACHE_LEAST_BYTES &&
                                image->build_id[0] &&
                                (use == DEBUG_FOR_SOURCES || use == DEBUG_FOR_SUPPLEMENT);
    else if (use == DEBUG_FOR_SOURCES)
        choose_lazy_sections(&plan, sections);
    /* .debug_frame is small, and copying it spares libdw the rest, which may be compressed. */
    if (plan.is_compressed || use == DEBUG_FOR_FRAMES) {
        int result = inflate_all(image, &plan, progress, &sections->inflated);

        if (result)
            return result;
        sections->image = sections->inflated;
    }
    if (use != DEBUG_FOR_SPLIT_UNITS)
        sections->dwarf = begin_dwarf(sections->image);
    return 0;
}

static bool redirect(Elf_Data *data, struct cursor bytes)
{
    if (data) {
        data->d_buf = (void *)bytes.at;
        data->d_size = bytes.left;
    }
    return data;
}

/* The file is made with one byte in each section, and libelf is then pointed at the whole. */
int debug_sections_borrow(struct debug_sections *sections, const struct image *like,
                          const struct debug_part *parts, size_t count)
{
    struct plan plan = {0};

    *sections = (struct debug_sections){0};
    for (size_t i = 0; i < count && plan.count < MAX_SECTIONS; i++)
        if (parts[i].bytes.left)
            plan.sections[plan.count++] =
                (struct stored_section){parts[i].suffix, parts[i].bytes, .size = 1};

    struct plan first_bytes = plan;
    for (size_t i = 0; i < plan.count; i++)
        first_bytes.sections[i].bytes.left = 1;
    int result = inflate_all(like, &first_bytes, NULL, &sections->inflated);
    if (result)
        return result == -ENOMEM ? result : 0;

    sections->image = sections->inflated;
    for (size_t i = 0; i < plan.count; i++) {
        Elf_Scn *section = elf_getscn(sections->image->elf, FIRST_OWN_SECTION + i);

        /* Versions of libdw differ in which of the two they ask for. */
        if (!redirect(elf_getdata(section, NULL), plan.sections[i].bytes) ||
            !redirect(elf_rawdata(section, NULL), plan.sections[i].bytes))
            return 0;
    }
    sections->dwarf = begin_dwarf(sections->image);
    return 0;
}

void debug_sections_close(struct debug_sections *sections)
{
    dwarf_end(sections->dwarf);
    lazy_section_free(sections->lazy_info);
    lazy_section_free(sections->lazy_line);
    image_free(sections->inflated);
    *sections = (struct debug_sections){0};
}

int debug_open_mini(const struct image *image, struct image **mini)
{
    struct cursor packed = image_section_bytes(image, ".gnu_debugdata");

    *mini = NULL;
    if (packed.failed)
        return -ENOENT;
#if HAVE_LZMA
    uint64_t memory_limit = MAX_MINI_BYTES;
    struct mapped room = {0};
    struct mapped unpacked = {0};
    size_t read = 0;
    size_t size = 0;

    if (mapped_zeros(&room, MAX_MINI_BYTES))
        return -ENOMEM;
    int result = lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed.at, &read, packed.left,
                                           room.bytes, &size, room.size) == LZMA_OK
                     ? mapped_zeros(&unpacked, size)
                     : -EBADMSG;
    if (!result)
        memcpy(unpacked.bytes, room.bytes, size);
    mapped_close(&room);
    return result ? result : image_from_memory(&unpacked, mini);
#else
    return -ENOTSUP;
#endif
}
