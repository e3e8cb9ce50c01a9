/*
 * A binary is the contents of one build: its bytes, symbols and debug information. Every module
 * whose file has those contents shares it, and the last one to let go frees it.
 */
#ifndef PMC_SYMBOLIZE_BINARY_H
#define PMC_SYMBOLIZE_BINARY_H

#include "symbolize/elf/debug_sections.h"
#include "symbolize/locate/search.h"
#include "symbolize/names/symbols.h"

/* The binaries that can be shared. A zeroed one is empty, and so it is after the last release. */
struct binary_store {
    void *tree; /* of tsearch */
};

/* Only binary.c and binary_names.c write to it. */
struct binary {
    unsigned users;
    struct binary_store *store; /* NULL when it is in none */
    struct locator *locator;
    char *path; /* where it was first found */
    struct module_log log;

    /* Any of these may be NULL. */
    struct image *image;
    struct image *debug;           /* the separate debug file */
    struct image *displaced_debug; /* a poorer one, to which names may still point */
    struct image *supplement;      /* what dwz moved out of the debug information */
    struct image *mini;            /* MiniDebugInfo */
    bool has_changed;              /* one of the files was written to, so nothing more is read */

    bool is_in_use; /* something may point into libelf's tables of `image` */

    /* Each is loaded on first use. */
    struct symbols symbols, stubs, labels;
    struct spans ranges, stub_tables;
    struct debug_sections frames;
    bool symbols_are_loaded, stubs_are_loaded, ranges_are_loaded, stub_tables_are_loaded;
    bool labels_are_loaded, frames_are_loaded;
    void *code_analysis; /* see binary_code_analysis */
};

/*
 * The binary with this image's contents, for the caller to release. It takes over the image, which
 * may be NULL: such a binary is never shared. NULL when memory runs out.
 */
struct binary *binary_get(struct binary_store *store, const struct wanted_file *file,
                          struct image *image);
void binary_release(struct binary *binary);

/*
 * libelf's tables of a file take some 10 KB. Unless the binary is in use, resting frees them, and
 * leaves the `elf` of its image NULL until it is woken. Waking gives the image, which may be NULL.
 */
void binary_rest(struct binary *binary);
const struct image *binary_wake(struct binary *binary);

/* Looks for the debug files that it lacks, starting from where `file` lay. */
void binary_seek_debug_files(struct binary *binary, const struct wanted_file *file,
                             int target_root);

/* Asks debuginfod for those that are still missing. */
void binary_fetch_debug_files(struct binary *binary, const struct wanted_file *file,
                              struct progress *progress);

/* Whichever of `image` and `debug` has DWARF units, or NULL. */
const struct image *binary_source_image(const struct binary *binary);

/* Its own .debug_frame or the debug file's, or NULL. */
Dwarf *binary_debug_frame(struct binary *binary);

/* Zeroed memory of `size` bytes that an analysis of its code keeps between calls, or NULL. */
void *binary_code_analysis(struct binary *binary, size_t size);

/* Ask after reading from its files. The first "no" sets `has_changed` and leaves a notice. */
bool binary_is_intact(struct binary *binary);

#endif
