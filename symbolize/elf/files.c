#include "symbolize/elf/files.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "os/procfs.h"

#define MAX_LINKS 40

/* Puts a link's target in front of the rest of the path, which lies within `path`. */
static int splice_link(int link, char path[PATH_MAX], const char *rest)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(link, "", target, sizeof(target));

    if (length < 0)
        return error_code(errno);
    if ((size_t)length + 1 + strlen(rest) >= PATH_MAX)
        return -ENAMETOOLONG;
    memmove(path + length + 1, rest, strlen(rest) + 1);
    memcpy(path, target, (size_t)length);
    path[length] = '/';
    return 0;
}

bool file_is_same(int a, int b)
{
    struct stat first;
    struct stat second;

    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && same_inode(&first, &second);
}

int file_directory_length(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? (int)(slash + 1 - path) : 0;
}

const char *file_base_name(const char *path)
{
    const char *name = path + file_directory_length(path);

    return name[0] ? name : path;
}

static int open_step(int directory, const char *name)
{
    int fd = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

    return fd < 0 ? error_code(errno) : fd;
}

/* Does what openat2 with RESOLVE_IN_ROOT does: old kernels lack that, and containers forbid it. */
static int walk(int root, char path[PATH_MAX], unsigned links_left)
{
    int at = open_step(root, ".");

    for (char *rest = path; at >= 0 && *(rest += strspn(rest, "/"));) {
        const char *name = strsep(&rest, "/");
        struct stat status;

        rest = rest ? rest : strchr(name, 0);
        if (strcmp(name, "..") == 0 && file_is_same(at, root))
            continue;
        int next = open_step(at, name);
        if (next >= 0 && fstat(next, &status) == 0 && S_ISLNK(status.st_mode)) {
            int result = links_left-- ? splice_link(next, path, rest) : -ELOOP;

            close(next);
            next = result ? result : open_step(path[0] == '/' ? root : at, ".");
            rest = path;
        }
        close(at);
        at = next;
    }
    return at;
}

int file_reach(int root, const char *path, enum link_policy links)
{
    char copy[PATH_MAX];

    if (root == AT_FDCWD && links == LINKS_FOLLOWED) {
        int fd = open(path, O_PATH | O_CLOEXEC);

        return fd < 0 ? error_code(errno) : fd;
    }
    if (snprintf(copy, sizeof(copy), "%s", path) >= (int)sizeof(copy))
        return -ENAMETOOLONG;
    int top = open_step(root, root == AT_FDCWD && path[0] == '/' ? "/" : ".");
    if (top < 0)
        return top;
    int fd = walk(top, copy, links == LINKS_FOLLOWED ? MAX_LINKS : 0);
    close(top);
    return fd;
}

/* Reopens the very inode that was checked. Without /proc, the name has to do. */
static int reopen(int handle, int root, const char *path, const struct stat *checked)
{
    const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    char name[32];
    struct stat opened;

    snprintf(name, sizeof(name), "/proc/self/fd/%d", handle);
    int fd = open(name, flags);
    if (fd < 0 && errno == ENOENT)
        fd = openat(root, root == AT_FDCWD ? path : path + strspn(path, "/"), flags);
    if (fd < 0)
        return error_code(errno);
    if (fstat(fd, &opened) == 0 && same_inode(&opened, checked))
        return fd;
    close(fd);
    return -ESTALE;
}

int file_open_regular(int root, const char *path, enum link_policy links, struct stat *status)
{
    int handle = file_reach(root, path, links);

    if (handle < 0)
        return handle;
    int fd = fstat(handle, status) == 0 && S_ISREG(status->st_mode)
                 ? reopen(handle, root, path, status)
                 : -ENODEV;
    close(handle);
    return fd;
}

const char *file_failure(int code)
{
    switch (-code) {
    case ENOENT:
    case ENOTDIR:
        return "is missing";
    case EACCES:
    case EPERM:
        return "may not be read by this user";
    case ENODEV:
        return "is not a regular file";
    case ELOOP:
        return "is behind a symbolic link";
    case ENOEXEC:
        return "is not a whole little-endian ELF file";
    case ESTALE:
        return "is not the one that ran";
    case ENOMEM:
    case EFBIG:
        return "does not fit in memory";
    case EMFILE:
    case ENFILE:
        return "could not be opened for lack of descriptors";
    default:
        return "could not be read";
    }
}

static bool differs_from_ours(int32_t pid, const char *entry)
{
    char path[64];
    struct stat ours;
    struct stat theirs;

    snprintf(path, sizeof(path), "/proc/%d/%s", pid, entry);
    if (stat(path, &theirs))
        return false;
    snprintf(path, sizeof(path), "/proc/self/%s", entry);
    return stat(path, &ours) == 0 && !same_inode(&ours, &theirs);
}

int file_foreign_root(int32_t pid)
{
    char path[32];

    if (procfs_is_foreign() ||
        (!differs_from_ours(pid, "ns/mnt") && !differs_from_ours(pid, "root")))
        return -ENOENT;
    snprintf(path, sizeof(path), "/proc/%d/root", pid);
    return file_reach(AT_FDCWD, path, LINKS_FOLLOWED);
}

uint64_t file_time_of(uint64_t monotonic)
{
    /* In this order, a delay between the two readings can only make the result later. */
    uint64_t monotonic_now = monotonic_ns();
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return timespec_ns(now) - (monotonic_now - monotonic);
}
