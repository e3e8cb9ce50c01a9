/* One file in a private directory, for parsers that open their input by name. */
#ifndef PMC_TESTS_FUZZ_SCRATCH_H
#define PMC_TESTS_FUZZ_SCRATCH_H

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "internal/cursor.h"
#include "tests/fuzz/fuzz.h"

static char scratch_directory[] = "/tmp/pmcprof-fuzz-XXXXXX";
static char scratch_path[64];

static inline void scratch_remove(void)
{
    unlink(scratch_path);
    rmdir(scratch_directory);
}

/* Replaces the file's contents, and returns its path. Every call must give the same name. */
static inline const char *scratch_write(const char *name, struct cursor bytes)
{
    if (!scratch_path[0]) {
        require(mkdtemp(scratch_directory) && atexit(scratch_remove) == 0);
        snprintf(scratch_path, sizeof(scratch_path), "%s/%s", scratch_directory, name);
    }

    /* Truncating a file to nothing would make some file systems flush it each time. */
    int fd = open(scratch_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    require(fd >= 0 && (!bytes.left || write(fd, bytes.at, bytes.left) == (ssize_t)bytes.left) &&
            ftruncate(fd, (off_t)bytes.left) == 0);
    close(fd);
    return scratch_path;
}

#endif
