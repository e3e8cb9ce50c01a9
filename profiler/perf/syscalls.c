#include "profiler/perf/syscalls.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "internal/error.h"

static int or_errno(long result)
{
    return result < 0 ? error_code(errno) : (int)result;
}

static int real_open(const struct perf_event_attr *attr, int32_t tid, int cpu, int group_fd)
{
    struct perf_event_attr copy = *attr; /* on E2BIG the kernel writes to it */

    copy.size = sizeof(copy);
    if (tid <= TASKS_OF_CGROUP(0))
        return or_errno(syscall(SYS_perf_event_open, &copy, TASKS_OF_CGROUP(0) - tid, cpu, group_fd,
                                PERF_FLAG_FD_CLOEXEC | PERF_FLAG_PID_CGROUP));
    return or_errno(syscall(SYS_perf_event_open, &copy, tid, cpu, group_fd, PERF_FLAG_FD_CLOEXEC));
}

static int real_read(int fd, void *bytes, size_t size)
{
    return or_errno(read(fd, bytes, size));
}

static int real_control(int fd, unsigned long request, uintptr_t argument)
{
    return or_errno(ioctl(fd, request, argument));
}

static int real_map(int fd, size_t size, void **base)
{
    /* Without PROT_WRITE the kernel would overwrite unread records. */
    void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (mapped == MAP_FAILED)
        return error_code(errno);
    *base = mapped;
    return 0;
}

static void real_unmap(void *base, size_t size)
{
    munmap(base, size);
}

static void real_close(int fd)
{
    close(fd);
}

static const struct perf_syscalls real_syscalls = {
    .open = real_open,
    .read = real_read,
    .control = real_control,
    .map = real_map,
    .unmap = real_unmap,
    .close = real_close,
};

const struct perf_syscalls *perf_syscalls = &real_syscalls;
