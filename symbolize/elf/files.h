/* Opens files whose names a profiled program controls. */
#ifndef PMC_SYMBOLIZE_ELF_FILES_H
#define PMC_SYMBOLIZE_ELF_FILES_H

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "internal/clock.h"

enum link_policy {
    LINKS_FOLLOWED,
    LINKS_REFUSED
};

/*
 * An O_PATH descriptor, or a negative errno. `root` is AT_FDCWD, or a directory that stands for
 * "/", which neither links nor ".." can leave.
 */
int file_reach(int root, const char *path, enum link_policy links);

/*
 * Opens a regular file for reading, and yields its descriptor or a negative errno. A FIFO or a
 * device is never opened, since that can block or act: it gives -ENODEV. A refused link is -ELOOP.
 */
int file_open_regular(int root, const char *path, enum link_policy links, struct stat *status);

bool file_is_same(int a, int b);

/* How much of a path is its directory, with the last slash. */
int file_directory_length(const char *path);

/* What follows the last slash, or the whole path if nothing does. */
const char *file_base_name(const char *path);

/* Why a file cannot be used, as in "the file ...", for an errno from here or from image.h. */
const char *file_failure(int code);

/* The root directory of a process that sees other files than we do, for `root`; else negative. */
int file_foreign_root(int32_t pid);

static inline uint64_t timespec_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static inline bool same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* A time of monotonic_ns, in nanoseconds since 1970 as files are stamped. */
uint64_t file_time_of(uint64_t monotonic);

#endif
