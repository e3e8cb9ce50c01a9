/* What the files that implement module.h share. */
#ifndef PMC_SYMBOLIZE_MODULE_PRIVATE_H
#define PMC_SYMBOLIZE_MODULE_PRIVATE_H

#include "internal/hash.h"
#include "symbolize/image.h"
#include "symbolize/module.h"
#include "symbolize/symbols.h"

struct module_set {
    struct module_search search;
    VEC(struct module *) modules;
    struct hash_index index; /* by path and identity */
    uint64_t now;            /* from module_set_advance, or 0 */
    uint64_t copied_bytes;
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

    struct image *image; /* or NULL */
    struct image *debug; /* the separate debug file, or NULL */
    bool debug_was_sought;

    struct symbols symbols;
    bool symbols_are_loaded;
    bool has_changed; /* a file was written to, so nothing more is read */
    Dwarf *frames;
    char *last_name;
};

/* Notes a failure to allocate, given as a non-zero `result`. Returns whether all went well. */
static inline bool module_check(struct module *module, int result)
{
    module->set->failed |= result != 0;
    return !result;
}

/* Adds an empty module. NULL when memory runs out. */
struct module *module_set_add(struct module_set *set, const char *path, enum module_kind kind);
void module_free(struct module *module);

/* Sets `image`, or else `problem`. `request` is NULL for the module of an earlier recording. */
void module_open(struct module *module, const struct module_request *request);

/* Whether the file was overwritten between the module's opening and this new mapping of it. */
bool module_is_outdated(const struct module *module, const struct module_request *request);

#endif
