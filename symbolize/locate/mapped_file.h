/* Finds the file that was mapped, which need not be the one at its path now. */
#ifndef PMC_SYMBOLIZE_LOCATE_MAPPED_FILE_H
#define PMC_SYMBOLIZE_LOCATE_MAPPED_FILE_H

#include "symbolize/locate/search.h"

/*
 * The caller owns the image. Without one, the log's problem says why. `request` is NULL for a file
 * of an earlier recording; `target_root` is from file_foreign_root, or negative.
 */
struct image *locate_mapped_file(const struct wanted_file *file,
                                 const struct module_request *request, int target_root);

/* Whether the file that had the status `opened` was overwritten before this new mapping of it. */
bool mapped_file_was_rewritten(const struct wanted_file *file, const struct stat *opened,
                               const struct module_request *request);

#endif
