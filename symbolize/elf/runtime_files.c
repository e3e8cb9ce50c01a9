#include "symbolize/elf/runtime_files.h"

#include <sys/resource.h>
#include <unistd.h>

#include "internal/vec.h"
#include "symbolize/elf/files.h"

static bool is_ours_alone(int fd, mode_t forbidden)
{
    struct stat status;

    return fstat(fd, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & forbidden);
}

/* Under sudo, the variable may be another user's. */
int runtime_directory_open(void)
{
    const char *choices[] = {getenv("XDG_RUNTIME_DIR"), "/run"};

    for (size_t i = 0; i < ARRAY_COUNT(choices); i++) {
        int fd = choices[i] ? open(choices[i], O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;

        if (fd >= 0 && is_ours_alone(fd, S_IWGRP | S_IWOTH))
            return fd;
        if (fd >= 0)
            close(fd);
    }
    return -1;
}

int runtime_file_open(const char *name)
{
    struct stat status;
    int directory = runtime_directory_open();

    if (directory < 0)
        return -1;

    int fd = file_open_regular(directory, name, LINKS_REFUSED, &status);
    close(directory);
    if (fd < 0 || is_ours_alone(fd, S_IRWXG | S_IRWXO))
        return fd;
    close(fd);
    return -1;
}

void runtime_file_write(const char *name, const struct iovec *parts, int count)
{
    struct rlimit limit;
    size_t size = 0;

    for (int i = 0; i < count; i++)
        size += parts[i].iov_len;

    bool may_write = getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= size;
    int directory = may_write ? runtime_directory_open() : -1;
    if (directory < 0)
        return;
    unlinkat(directory, name, 0);

    int fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0) {
        if (writev(fd, parts, count) != (ssize_t)size)
            unlinkat(directory, name, 0);
        close(fd);
    }
    close(directory);
}
