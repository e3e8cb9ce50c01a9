/*
 * Finds a file's separate debug file, and the supplement that dwz moved shared entries to. Each
 * function gives an image that the caller owns, or NULL. `code` is the file itself, or NULL;
 * `target_root` is from file_foreign_root, or negative.
 */
#ifndef PMC_SYMBOLIZE_LOCATE_DEBUG_FILES_H
#define PMC_SYMBOLIZE_LOCATE_DEBUG_FILES_H

#include "internal/progress.h"
#include "symbolize/locate/search.h"

struct image *locate_debug_file(const struct wanted_file *file, const struct image *code,
                                int target_root);
struct image *download_debug_file(const struct wanted_file *file, struct progress *progress);

/* `linking` is the image that has the DWARF, or NULL. */
struct image *locate_supplement(const struct wanted_file *file, const struct image *linking,
                                int target_root, bool from_server, struct progress *progress);

/* The path and id of the supplement that a file's DWARF refers to. NULL when there is none. */
const char *debug_supplement_link(const struct image *image, char id[BUILD_ID_TEXT_BYTES]);

#endif
