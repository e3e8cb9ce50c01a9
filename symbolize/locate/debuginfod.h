/* The only code that can reach the network. It does nothing unless `use_debuginfod` is set. */
#ifndef PMC_SYMBOLIZE_LOCATE_DEBUGINFOD_H
#define PMC_SYMBOLIZE_LOCATE_DEBUGINFOD_H

#include <limits.h>

#include "internal/progress.h"
#include "symbolize/locate/search.h"

enum download {
    DOWNLOAD_EXECUTABLE,
    DOWNLOAD_DEBUG_FILE
};

/* Asks the servers in $DEBUGINFOD_URLS, and gives the cached file's path. Check what it holds. */
bool debuginfod_download(const struct wanted_file *file, enum download what, const char *build_id,
                         struct progress *progress, char path[PATH_MAX]);

#endif
