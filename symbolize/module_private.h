/* What the files that implement module.h share. */
#ifndef PMC_SYMBOLIZE_MODULE_PRIVATE_H
#define PMC_SYMBOLIZE_MODULE_PRIVATE_H

#include "internal/hash.h"
#include "symbolize/dwarf/debug_sections.h"
#include "symbolize/jit/jit.h"
#include "symbolize/module.h"
#include "symbolize/names/symbols.h"

#define MAX_HELD_DIRECTORIES 16

struct module_set {
    struct module_search search;
    VEC(struct module *) modules;
    struct hash_index index; /* by path and identity */
    uint64_t now;            /* from module_set_advance, or 0 */
    uint64_t created_at;     /* on the same clock */
    uint64_t copied_bytes;
    int held[MAX_HELD_DIRECTORIES]; /* the /tmp of containers with JIT code */
    size_t held_count;
    struct module *unknown;
    struct kernel *kernel;
    bool failed;
};

struct module {
    struct module_set *set;
    uint32_t index;
    enum module_kind kind;
    char *path;
    char *problem; /* or NULL */
    struct notices notices;

    /* What the recording says of the file. */
    struct file_identity identity;
    char build_id[BUILD_ID_TEXT_BYTES];
    uint64_t code_checksum;

    bool is_reopened; /* its addresses are known, so a debug file alone is of use */

    /* Any of these may be NULL. */
    struct image *image;
    struct image *debug;           /* the separate debug file */
    struct image *displaced_debug; /* a poorer one, which the unwinder may still hold */
    struct image *supplement;      /* what dwz moved out of the debug information */
    struct image *mini;            /* MiniDebugInfo */
    struct jit *jit;
    bool has_changed; /* one of the files was written to, so nothing more is read */

    /* Each is loaded on first use. */
    struct symbols symbols, stubs;
    struct spans ranges, stub_tables;
    struct debug_sections frames;
    bool debug_was_sought, symbols_are_loaded, stubs_are_loaded, ranges_are_loaded;
    bool stub_tables_are_loaded, frames_are_loaded;
    char *last_name;
};

/* The directories that the user gave: each --debug-dir, then --symfs. NULL after the last. */
static inline const char *module_search_directory(const struct module_search *search, size_t number)
{
    if (number < search->debug_dir_count)
        return search->debug_dirs[number];
    return number == search->debug_dir_count ? search->symfs : NULL;
}

/* Notes a failure to allocate, given as a non-zero `result`. Returns whether all went well. */
static inline bool module_check(struct module *module, int result)
{
    module->set->failed |= result != 0;
    return !result;
}

void module_notice(struct module *module, const struct notice *notice);
PRINTF_LIKE(2) void module_set_problem(struct module *module, const char *format, ...);

/* Ask after reading from its files. The first "no" sets `has_changed` and leaves a notice. */
bool module_is_intact(struct module *module);

/* Adds an empty module. NULL when memory runs out. */
struct module *module_set_add(struct module_set *set, const char *path, enum module_kind kind);
void module_free(struct module *module);

/* Sets `image`, or else `problem`. `request` is NULL for the module of an earlier recording. */
void module_open(struct module *module, const struct module_request *request);

/* Whether the file was overwritten between the module's opening and this new mapping of it. */
bool module_is_outdated(const struct module *module, const struct module_request *request);

/* Sets `debug` and `supplement`, once. `target_root` is from file_foreign_root, or negative. */
void module_seek_debug_files(struct module *module, int target_root);

/* Asks debuginfod for those that are still missing. */
void module_fetch_debug_files(struct module *module, struct progress *progress);

/* Whichever of `image` and `debug` has DWARF units, or NULL. */
const struct image *module_source_image(const struct module *module);

/* The path and id of the supplement that a file's DWARF refers to. NULL when there is none. */
const char *debug_supplement_link(const struct image *image, char id[BUILD_ID_TEXT_BYTES]);

#endif
