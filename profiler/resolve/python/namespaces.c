#include "profiler/resolve/python/namespaces.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "os/procfs.h"
#include "os/status.h"

#define INITIAL_NAMESPACE_INODE 0xeffffffc
#define KERNEL_MINOR_BITS 20

struct pid_namespace pid_namespace_of(int32_t pid)
{
    char path[32] = "/proc/self/ns/pid";
    struct stat status;

    if (pid)
        snprintf(path, sizeof(path), "/proc/%" PRId32 "/ns/pid", pid);
    if (stat(path, &status) || status.st_ino == INITIAL_NAMESPACE_INODE)
        return (struct pid_namespace){0};
    return (struct pid_namespace){
        (uint64_t)major(status.st_dev) << KERNEL_MINOR_BITS | minor(status.st_dev), status.st_ino};
}

uint32_t tid_in_own_namespace(int32_t tid)
{
    struct task_status status;

    task_status_read(tid, &status);
    return (uint32_t)(status.inner_tid ? status.inner_tid : tid);
}
