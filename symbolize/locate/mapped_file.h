/* Finds the file that was mapped, which need not be the one at its path now. */
#ifndef PMC_SYMBOLIZE_LOCATE_MAPPED_FILE_H
#define PMC_SYMBOLIZE_LOCATE_MAPPED_FILE_H

#include "symbolize/elf/archive.h"
#include "symbolize/locate/search.h"

struct located_file {
    struct image *image;          /* the caller owns it; NULL when none was found */
    bool is_copy;                 /* known by its contents alone, so its segments may have moved */
    bool is_not_elf;              /* the file was reached, and is of another format */
    struct archive_member member; /* with `seeks_member` */
};

/*
 * Without an image, the log's problem says why. `request` is NULL for a file of an earlier
 * recording; `target_root` is from file_foreign_root, or negative.
 */
struct located_file locate_mapped_file(const struct wanted_file *file,
                                       const struct module_request *request, int target_root);

/* Whether the file that had the status `opened` may have been overwritten before this new mapping
 * of it. */
bool mapped_file_was_rewritten(const struct wanted_file *file, const struct stat *opened,
                               const struct module_request *request);

#endif
