#include "profiler/resolve/python/namespaces.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "os/procfs.h"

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
    char ids[128]; /* one for each level of nesting, the innermost last */

    if (procfs_field(ids, sizeof(ids), "NSpid", "/proc/%" PRId32 "/status", tid))
        return (uint32_t)tid;

    const char *last = strrchr(ids, '\t');
    return (uint32_t)strtoul(last ? last : ids, NULL, 10);
}
