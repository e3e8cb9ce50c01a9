/* The one reader of /proc and /sys. Tests put a fake machine behind it. */
#ifndef PMC_OS_PROCFS_H
#define PMC_OS_PROCFS_H

#include <stdbool.h>
#include <string.h>

#include "internal/error.h"
#include "internal/vec.h"

#define SYSCTL_DIRECTORY "/proc/sys/kernel/"

struct names {
    VEC(char *) list; /* owned */
};

/* Failures are negative errnos. */
struct procfs {
    int (*read_file)(const char *path, char *bytes, size_t size);
    int (*list)(const char *path, struct names *names);
};

extern const struct procfs *procfs;

/*
 * Whether /proc was mounted for another pid namespace than ours, so that its numbers mean other
 * processes. The functions below then find nothing under /proc/PID.
 */
bool procfs_is_foreign(void);

#define PROCFS_FOREIGN_MESSAGE                                                           \
    "/proc shows the processes of another pid namespace; mount this one's, as 'unshare " \
    "--mount-proc' or 'nsenter --mount' does"

/* A small file as a string, cut to fit and without trailing white space. Returns 0 or -errno. */
PRINTF_LIKE(3) int procfs_text(char *text, size_t size, const char *path_format, ...);

/* The number that a file starts with, or `otherwise`. */
PRINTF_LIKE(2) int64_t procfs_number(int64_t otherwise, const char *path_format, ...);

/* What follows "KEY:" in a file such as /proc/meminfo. Returns 0 or -errno. */
PRINTF_LIKE(4) int procfs_field(char *text, size_t size, const char *key, const char *format, ...);

/* For a file too long to hold at once; a fake machine has none. NULL, with errno, on failure. */
PRINTF_LIKE(1) FILE *procfs_open(const char *path_format, ...);

/* A directory's entries, sorted. Free them also after a failure. */
PRINTF_LIKE(2) int procfs_list(struct names *names, const char *path_format, ...);

int names_add(struct names *names, const char *name);
void names_free(struct names *names);

/* The entry that equals `name`, if need be in another letter case, or NULL. */
const char *names_find(const struct names *names, const char *name);

#endif
