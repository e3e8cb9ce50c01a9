/* Finds a module's separate debug file, and the supplement that dwz moved shared entries to. */
#include <limits.h>
#include <unistd.h>
#include <zlib.h>

#include "notice/modules.h"
#include "symbolize/locate/debuginfod.h"
#include "symbolize/module_private.h"

#define SYSTEM_DIRECTORY "/usr/lib/debug"
#define MAX_ROOTS 3

struct hunt {
    struct module *module;
    int roots[MAX_ROOTS]; /* the target's own, --symfs, ours */
    size_t root_count;
    int symfs;

    const char *id; /* the build id that is wanted, or "" */
    bool wants_supplement;
    const char *link; /* the name in .gnu_debuglink, or NULL */
    uint32_t link_crc;

    struct image *best; /* it may have symbols alone, and then the hunt goes on */
    bool is_over;
    char stranger[PATH_MAX]; /* a file with the right name from another build, or "" */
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
    const struct module *module = hunt->module;
    char id[BUILD_ID_TEXT_BYTES];

    if (hunt->wants_supplement && !image->build_id[0])
        return read_standard_link(image, id) && id[0] && strcmp(id, hunt->id) == 0;
    if (hunt->id[0] && image->build_id[0])
        return image_has_build_id(image, hunt->id);
    if (hunt->link && crc32_z(0, image->file.bytes, image->file.size) == hunt->link_crc)
        return true;
    return !hunt->id[0] && module->image && image_has_code(image) &&
           image_code_checksum(image) == image_code_checksum(module->image);
}

static void consider(struct hunt *hunt, struct image *image)
{
    bool has_dwarf = hunt->wants_supplement || debug_has_section(image, "info");
    GElf_Shdr header;

    if (!has_dwarf && (hunt->best || (!image_section(image, ".symtab", &header) &&
                                      !debug_has_section(image, "frame")))) {
        image_free(image);
    } else if (is_wanted(hunt, image)) {
        image_free(hunt->best);
        hunt->best = image;
        hunt->is_over = has_dwarf;
    } else {
        snprintf(hunt->stranger, sizeof(hunt->stranger), "%s", image->path);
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

/* The first is the usual name; the others are those of perf's cache and archives. */
static void try_cache(struct hunt *hunt, const char *directory, const char *below)
{
    static const char *const endings[] = {".debug", "/debug", "/elf"};

    for (size_t i = 0; i < ARRAY_COUNT(endings); i++)
        try_path(hunt, AT_FDCWD, "%s%s/.build-id/%.2s/%s%s", directory, below, hunt->id,
                 hunt->id + 2, endings[i]);
}

static void try_build_id(struct hunt *hunt)
{
    const struct module_search *search = &hunt->module->set->search;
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
    const struct module_search *search = &hunt->module->set->search;
    const char *given;

    for (size_t i = 0; (given = module_search_directory(search, i)); i++) {
        try_path(hunt, AT_FDCWD, "%s/%.*s%s%s", given, file_directory_length(path), path, name,
                 suffix);
        try_path(hunt, AT_FDCWD, "%s/%s%s", given, name, suffix);
    }
}

static void try_debug_link(struct hunt *hunt)
{
    const char *path = hunt->module->path;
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
        module_download(hunt->module, DOWNLOAD_DEBUG_FILE, hunt->id, progress, path))
        try_path(hunt, AT_FDCWD, "%s", path);
}

static void begin_hunt(struct hunt *hunt, struct module *module, int target_root)
{
    const char *symfs = module->set->search.symfs;

    *hunt = (struct hunt){.module = module, .id = module_build_id(module)};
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
    if (!hunt->is_over && hunt->stranger[0])
        module_notice(hunt->module,
                      NOTICE(notice_debug_file_of_another_build, .detail = hunt->stranger,
                             .subject = module_name(hunt->module)));
    return hunt->best;
}

static void find_debug_file(struct module *module, int target_root)
{
    struct hunt hunt;

    begin_hunt(&hunt, module, target_root);
    if (module->image) {
        struct cursor link = image_section_bytes(module->image, ".gnu_debuglink");
        const char *name = cursor_string(&link);

        cursor_take(&link, -(strlen(name) + 1) & 3);
        hunt.link_crc = cursor_u32(&link);
        hunt.link = link.failed || strchr(name, '/') ? NULL : name;
    }
    try_build_id(&hunt);
    if (hunt.link)
        try_debug_link(&hunt);
    try_given_directories(&hunt, module->path, module_name(module), ".debug");
    try_given_directories(&hunt, module->path, module_name(module), "");
    module->debug = end_hunt(&hunt);
}

static void try_supplement_link(struct hunt *hunt, const char *link, const char *linking_path)
{
    /* A relative link starts from the file itself, which a build-id path only points to. */
    char *resolved = realpath(linking_path, NULL);

    try_given_directories(hunt, link, link + file_directory_length(link), "");
    for (size_t i = 0; i < hunt->root_count; i++) {
        const char *from = hunt->roots[i] == AT_FDCWD && resolved ? resolved : linking_path;

        try_path(hunt, hunt->roots[i], "%.*s%s", link[0] == '/' ? 0 : file_directory_length(from),
                 from, link);
    }
    free(resolved);
}

static void find_supplement(struct module *module, int target_root, bool from_server,
                            struct progress *progress)
{
    const struct image *linking = module_source_image(module);
    char id[BUILD_ID_TEXT_BYTES];
    const char *link = linking && linking->path ? debug_supplement_link(linking, id) : NULL;
    struct hunt hunt;

    if (!link || module->supplement)
        return;
    begin_hunt(&hunt, module, target_root);
    hunt.id = id;
    hunt.wants_supplement = true;
    try_build_id(&hunt);
    try_supplement_link(&hunt, link, linking->path);
    if (from_server)
        try_server(&hunt, progress);
    module->supplement = end_hunt(&hunt);
}

const struct image *module_source_image(const struct module *module)
{
    if (debug_has_section(module->image, "info"))
        return module->image;
    return debug_has_section(module->debug, "info") ? module->debug : NULL;
}

void module_seek_debug_files(struct module *module, int target_root)
{
    if (module->debug_was_sought || !module_is_file(module) ||
        (!module->image && !module->is_reopened))
        return;
    module->debug_was_sought = true;
    if (!module_source_image(module))
        find_debug_file(module, target_root);
    find_supplement(module, target_root, false, NULL);
}

void module_fetch_debug_files(struct module *module, struct progress *progress)
{
    struct hunt hunt;

    module_seek_debug_files(module, -1);
    if (!module->set->search.use_debuginfod || !module->debug_was_sought)
        return;
    if (!module_source_image(module) && !module->displaced_debug) {
        begin_hunt(&hunt, module, -1);
        try_server(&hunt, progress);
        if (end_hunt(&hunt)) {
            module->displaced_debug = module->debug;
            module->debug = hunt.best;
            symbols_free(&module->symbols);
            module->symbols_are_loaded = false;
        }
    }
    find_supplement(module, -1, true, progress);
}
