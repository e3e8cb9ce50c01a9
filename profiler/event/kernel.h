/*
 * The one seam around perf_event_open, its descriptors, and the files under /sys and /proc that
 * describe the machine. Tests put a fake machine behind it.
 */
#ifndef PMC_EVENT_KERNEL_H
#define PMC_EVENT_KERNEL_H

#include <linux/perf_event.h>
#include <stdbool.h>

#include "internal/notices.h"

#define SYSCTL_DIRECTORY "/proc/sys/kernel/"

struct names {
    VEC(char *) list; /* owned */
};

/* Failures are negative errnos. */
struct kernel {
    int (*open)(const struct perf_event_attr *attr, int32_t tid, int cpu, int group_fd);
    int (*read)(int fd, void *bytes, size_t size);
    int (*control)(int fd, unsigned long request, uintptr_t argument);
    int (*map)(int fd, size_t size, void **base);
    void (*unmap)(void *base, size_t size);
    void (*close)(int fd);
    int (*read_file)(const char *path, char *bytes, size_t size);
    int (*list)(const char *path, struct names *names);
};

extern const struct kernel *kernel;

/* A small file as a string, cut to fit and without trailing white space. Returns 0 or -errno. */
PRINTF_LIKE(3) int kernel_text(char *text, size_t size, const char *path_format, ...);

/* The number that a file starts with, or `otherwise`. */
PRINTF_LIKE(2) int64_t kernel_number(int64_t otherwise, const char *path_format, ...);

/* What follows "KEY:" in a file such as /proc/PID/status. Returns 0 or -errno. */
PRINTF_LIKE(4) int kernel_field(char *text, size_t size, const char *key, const char *format, ...);

/* A directory's entries, sorted. Free them also after a failure. */
PRINTF_LIKE(2) int kernel_list(struct names *names, const char *path_format, ...);

int names_add(struct names *names, const char *name);
void names_free(struct names *names);

/* The entry that equals `name`, if need be in another letter case, or NULL. */
const char *names_find(const struct names *names, const char *name);

#endif
