/* The one seam around perf_event_open and its descriptors. Tests put a fake kernel behind it. */
#ifndef PMC_PERF_SYSCALLS_H
#define PMC_PERF_SYSCALLS_H

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

/* In place of a thread's id: whatever runs in the cgroup whose directory is open as `fd`. */
#define TASKS_OF_CGROUP(fd) (-2 - (fd))

/* Failures are negative errnos. */
struct perf_syscalls {
    int (*open)(const struct perf_event_attr *attr, int32_t tid, int cpu, int group_fd);
    int (*read)(int fd, void *bytes, size_t size);
    int (*control)(int fd, unsigned long request, uintptr_t argument);
    int (*map)(int fd, size_t size, void **base);
    void (*unmap)(void *base, size_t size);
    void (*close)(int fd);
};

extern const struct perf_syscalls *perf_syscalls;

#endif
