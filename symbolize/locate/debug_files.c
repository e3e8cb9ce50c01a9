#include "symbolize/locate/debug_files.h"

#include <limits.h>
#include <unistd.h>

#include "internal/inflate.h"
#include "notice/modules.h"
#include "symbolize/elf/debug_sections.h"
#include "symbolize/locate/debuginfod.h"

#define SYSTEM_DIRECTORY "/usr/lib/debug"
#define MAX_ROOTS 3

struct hunt {
    const struct wanted_file *file;
    const struct image *code; /* or NULL */
    int roots[MAX_ROOTS];     /* the target's own, --symfs, ours */
    size_t root_count;
    int symfs;

    const char *id; /* the build id that is wanted, or "" */
    bool wants_supplement;
    const char *link; /* the name in .gnu_debuglink, or NULL */
    uint32_t link_crc;

    struct image *best; /* it may have symbols alone, and then the hunt goes on */
    uint64_t worth_to_beat;
    bool is_over;
    char mismatch[PATH_MAX]; /* a file with the right name from another build, or "" */
};

/* Reads .debug_sup, DWARF 5's link to a supplement, which the supplement has too. */
static const char *read_standard_link(const struct image *image, char id[BUILD_ID_TEXT_BYTES])
{
    struct cursor link = image_section_bytes(image, ".debug_sup");

    cursor_take(&link, 3); /* the version, and whether this is the supplement */
    const char *path = cursor_string(&link);
    struct cursor checksum = cursor_split(&link, cursor_varint(&link));
    build_id_format(checksum.at, checksum.left, id);
    return link.failed ? NULL : path;
}

const char *debug_supplement_link(const struct image *image, char id[BUILD_ID_TEXT_BYTES])
{
    struct cursor link = image_section_bytes(image, ".gnu_debugaltlink");
    const char *path = cursor_string(&link);

    if (link.failed)
        return read_standard_link(image, id);
    build_id_format(link.at, link.left, id);
    return path;
}

static bool is_wanted(const struct hunt *hunt, const struct image *image)
{
    char id[BUILD_ID_TEXT_BYTES];

    if (hunt->wants_supplement && !image->build_id[0])
        return read_standard_link(image, id) && id[0] && strcmp(id, hunt->id) == 0;
    if (hunt->id[0] && image->build_id[0])
        return image_has_build_id(image, hunt->id);
    if (hunt->link &&
        checksum_extend(0, cursor_over(image->file.bytes, image->file.size)) == hunt->link_crc)
        return true;
    return !hunt->id[0] && hunt->code && image_has_code(image) &&
           image_code_checksum(image) == image_code_checksum(hunt->code);
}

/* Among files without DWARF units, the one with the most symbols is the best. */
static uint64_t worth_of(const struct image *image)
{
    GElf_Shdr header;

    if (!image)
        return 0;
    return (image_section(image, ".symtab", &header) ? header.sh_size : 0) +
           debug_has_section(image, "frame");
}

static void consider(struct hunt *hunt, struct image *image)
{
    bool has_dwarf = hunt->wants_supplement || debug_has_section(image, "info");

    if (!has_dwarf && worth_of(image) <= hunt->worth_to_beat) {
        image_free(image);
    } else if (is_wanted(hunt, image)) {
        image_free(hunt->best);
        hunt->best = image;
        hunt->worth_to_beat = worth_of(image);
        hunt->is_over = has_dwarf;
    } else {
        snprintf(hunt->mismatch, sizeof(hunt->mismatch), "%s", image->path);
        image_free(image);
    }
}

PRINTF_LIKE(3) static void try_path(struct hunt *hunt, int root, const char *format, ...)
{
    char path[PATH_MAX];
    struct image *image;
    va_list arguments;

    if (hunt->is_over)
        return;
    va_start(arguments, format);
    vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);
    if (image_open(root, path, LINKS_FOLLOWED, 0, &image) == 0)
        consider(hunt, image);
}

/* The first two are the usual names; the others are those of perf's cache and archives. */
static void try_cache(struct hunt *hunt, const char *directory, const char *below)
{
    static const char *const endings[] = {".debug", "", "/debug", "/elf"};

    for (size_t i = 0; i < ARRAY_COUNT(endings); i++)
        try_path(hunt, AT_FDCWD, "%s%s/.build-id/%.2s/%s%s", directory, below, hunt->id,
                 hunt->id + 2, endings[i]);
}

static void try_build_id(struct hunt *hunt)
{
    const struct module_search *search = &hunt->file->locator->search;
    const char *home = getenv("HOME");
    const char *id = hunt->id;

    if (!id[0])
        return;
    for (size_t i = 0; i < search->debug_dir_count; i++)
        try_cache(hunt, search->debug_dirs[i], "");
    for (size_t i = 0; i < hunt->root_count; i++)
        try_path(hunt, hunt->roots[i], SYSTEM_DIRECTORY "/.build-id/%.2s/%s.debug", id, id + 2);
    if (home && !search->targets_are_live)
        try_cache(hunt, home, "/.debug");
}

/* Looks for `name`, which belongs beside `path`, in the directories that the user gave. */
static void try_given_directories(struct hunt *hunt, const char *path, const char *name,
                                  const char *suffix)
{
    const struct module_search *search = &hunt->file->locator->search;
    const char *given;

    for (size_t i = 0; (given = module_search_directory(search, i)); i++) {
        try_path(hunt, AT_FDCWD, "%s/%.*s%s%s", given, file_directory_length(path), path, name,
                 suffix);
        try_path(hunt, AT_FDCWD, "%s/%s%s", given, name, suffix);
    }
}

static void try_debug_link(struct hunt *hunt)
{
    const char *path = hunt->file->path;
    int length = file_directory_length(path);

    try_given_directories(hunt, path, hunt->link, "");
    for (size_t i = 0; i < hunt->root_count; i++) {
        try_path(hunt, hunt->roots[i], "%.*s%s", length, path, hunt->link);
        try_path(hunt, hunt->roots[i], "%.*s.debug/%s", length, path, hunt->link);
        try_path(hunt, hunt->roots[i], SYSTEM_DIRECTORY "/%.*s%s", length, path, hunt->link);
    }
}

static void try_server(struct hunt *hunt, struct progress *progress)
{
    char path[PATH_MAX];

    if (!hunt->is_over && hunt->id[0] &&
        debuginfod_download(hunt->file, DOWNLOAD_DEBUG_FILE, hunt->id, progress, path))
        try_path(hunt, AT_FDCWD, "%s", path);
}

/* The file at hand may be a stripped copy, with the unstripped one at the path that ran. */
static void try_own_path(struct hunt *hunt)
{
    if (hunt->file->locator->search.targets_are_live)
        return;
    for (size_t i = 0; i < hunt->root_count; i++)
        try_path(hunt, hunt->roots[i], "%s", hunt->file->path);
    /* A program that was built again since is not worth a notice. */
    hunt->mismatch[0] = 0;
}

static void begin_hunt(struct hunt *hunt, const struct wanted_file *file, int target_root)
{
    const char *symfs = file->locator->search.symfs;

    *hunt = (struct hunt){.file = file, .id = file->build_id};
    hunt->symfs = symfs ? file_reach(AT_FDCWD, symfs, LINKS_FOLLOWED) : -1;
    if (target_root >= 0)
        hunt->roots[hunt->root_count++] = target_root;
    if (hunt->symfs >= 0)
        hunt->roots[hunt->root_count++] = hunt->symfs;
    hunt->roots[hunt->root_count++] = AT_FDCWD;
}

static struct image *end_hunt(struct hunt *hunt)
{
    if (hunt->symfs >= 0)
        close(hunt->symfs);
    if (!hunt->is_over && hunt->mismatch[0])
        log_notice(hunt->file->log,
                   NOTICE(notice_debug_file_of_another_build, .detail = hunt->mismatch,
                          .subject = hunt->file->log->name));
    return hunt->best;
}

struct image *locate_debug_file(const struct wanted_file *file, const struct image *code,
                                int target_root)
{
    struct hunt hunt;

    begin_hunt(&hunt, file, target_root);
    hunt.code = code;
    hunt.worth_to_beat = worth_of(code);
    if (code) {
        struct cursor link = image_section_bytes(code, ".gnu_debuglink");
        const char *name = cursor_string(&link);

        cursor_take(&link, -(strlen(name) + 1) & 3);
        hunt.link_crc = cursor_u32(&link);
        hunt.link = link.failed || strchr(name, '/') ? NULL : name;
    }
    try_own_path(&hunt);
    try_build_id(&hunt);
    if (hunt.link)
        try_debug_link(&hunt);
    try_given_directories(&hunt, file->path, file->log->name, ".debug");
    try_given_directories(&hunt, file->path, file->log->name, "");
    return end_hunt(&hunt);
}

struct image *download_debug_file(const struct wanted_file *file, struct progress *progress)
{
    struct hunt hunt;

    begin_hunt(&hunt, file, -1);
    try_server(&hunt, progress);
    return end_hunt(&hunt);
}

static void try_supplement_link(struct hunt *hunt, const char *link, const char *linking_path)
{
    /* A .build-id path is a symbolic link, and a relative name starts from where that leads. */
    char *resolved = realpath(linking_path, NULL);

    try_given_directories(hunt, link, link + file_directory_length(link), "");
    for (size_t i = 0; i < hunt->root_count; i++) {
        const char *from = hunt->roots[i] == AT_FDCWD && resolved ? resolved : linking_path;

        try_path(hunt, hunt->roots[i], "%.*s%s", link[0] == '/' ? 0 : file_directory_length(from),
                 from, link);
    }
    free(resolved);
}

struct image *locate_supplement(const struct wanted_file *file, const struct image *linking,
                                int target_root, bool from_server, struct progress *progress)
{
    char id[BUILD_ID_TEXT_BYTES];
    const char *link = linking && linking->path ? debug_supplement_link(linking, id) : NULL;
    struct hunt hunt;

    if (!link)
        return NULL;
    begin_hunt(&hunt, file, target_root);
    hunt.id = id;
    hunt.wants_supplement = true;
    try_build_id(&hunt);
    try_supplement_link(&hunt, link, linking->path);
    if (from_server)
        try_server(&hunt, progress);
    return end_hunt(&hunt);
}
