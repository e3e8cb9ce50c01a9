#include "profiler/format/output_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/*
 * A recorder holds a write lock on its file from creation to exit. The temporary name is the same
 * for everyone, so a second recorder meets that lock under one name or the other.
 */
#define TEMPORARY_SUFFIX ".pmcprof-new"

bool output_file_in_use(int fd)
{
    struct flock lock = {.l_type = F_RDLCK};

    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static bool path_in_use(const char *path)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    bool in_use = fd >= 0 && output_file_in_use(fd);

    if (fd >= 0)
        close(fd);
    return in_use;
}

/* Locks the file, and checks that `path` still names it. A file system may have no locks. */
static bool claim(int fd, const char *path)
{
    struct flock lock = {.l_type = F_WRLCK};
    struct stat opened;
    struct stat named;

    if (fcntl(fd, F_OFD_SETLK, &lock) && (errno == EAGAIN || errno == EACCES))
        return false;
    return fstat(fd, &opened) == 0 && lstat(path, &named) == 0 && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

/* Returns the descriptor, -EBUSY when another recorder has the name, or another negative errno. */
static int create_claimed(const char *path)
{
    int left_behind = open(path, O_WRONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);

    if (left_behind >= 0) {
        if (claim(left_behind, path))
            unlink(path);
        close(left_behind);
    }

    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno == EEXIST && (left_behind >= 0 || path_in_use(path)) ? -EBUSY : -errno;
    if (!claim(fd, path)) {
        close(fd);
        return -EBUSY;
    }
    return fd;
}

static int explain(const char *path, int cause, struct error *error)
{
    if (cause == EBUSY)
        return error_set(error, cause,
                         "another pmcprof is writing %s; wait for it, or choose another file "
                         "with -o",
                         path);
    if (cause == EEXIST)
        return error_set(error, cause,
                         "cannot write %s: %s" TEMPORARY_SUFFIX " is in the way; remove it, or "
                         "choose another file with -o",
                         path, path);
    return error_set(error, cause, "cannot write %s: %s; %s", path, strerror(cause),
                     cause == ENOENT   ? "create its directory, or choose another with -o"
                     : cause == EISDIR ? "give -o the name of a file"
                                       : "choose a place that you can write to with -o");
}

/* /dev/stdout and its like may lead to a regular file, but must never be renamed. */
static bool names_a_descriptor(const char *path)
{
    return strcmp(path, "/dev/stdout") == 0 || strcmp(path, "/dev/stderr") == 0 ||
           strncmp(path, "/dev/fd/", 8) == 0 || strncmp(path, "/proc/", 6) == 0;
}

/* Returns the descriptor or a negative errno. */
static int open_output(struct output_file *file)
{
    struct stat status;
    bool exists = stat(file->path, &status) == 0;
    char *temporary;
    int fd;

    if (strcmp(file->path, "-") == 0) {
        fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        return fd < 0 ? -errno : fd;
    }
    if (!file->path[0])
        return -ENOENT;
    if (exists && S_ISBLK(status.st_mode))
        return -EPERM;
    if (exists && (!S_ISREG(status.st_mode) || names_a_descriptor(file->path))) {
        fd = open(file->path, O_WRONLY | O_TRUNC | O_NOCTTY | O_CLOEXEC);
        return fd < 0 ? -errno : fd;
    }

    if (asprintf(&temporary, "%s" TEMPORARY_SUFFIX, file->path) < 0)
        return -ENOMEM;
    fd = create_claimed(temporary);
    if (fd >= 0)
        file->temporary_path = temporary;
    else
        free(temporary);
    return fd;
}

int output_file_create(const char *path, struct output_file *file, struct error *error)
{
    struct error ignored;
    int result = 0;

    *file = (struct output_file){.path = strdup(path)};
    file->fd = file->path ? open_output(file) : -ENOMEM;
    if (file->fd < 0)
        result = explain(path, -file->fd, error);
    else if (file->temporary_path && path_in_use(path))
        result = explain(path, EBUSY, error);
    else if (isatty(file->fd))
        result = error_set(error, EINVAL,
                           "a recording is binary and would garble the terminal; name a file "
                           "with -o, or redirect the output");
    if (result < 0)
        output_file_close(file, &ignored);
    return result;
}

int output_file_publish(struct output_file *file, struct error *error)
{
    struct stat previous;
    char *old_path;
    int result = 0;

    if (!file->temporary_path)
        return 0;
    if (asprintf(&old_path, "%s.old", file->path) < 0)
        return error_no_memory(error);

    /* An empty file, as mktemp leaves, is not worth displacing an older recording for. */
    bool keep = lstat(file->path, &previous) == 0 && previous.st_size > 0;
    if (keep && rename(file->path, old_path)) {
        int cause = errno;

        result = error_set(error, cause,
                           "cannot keep the previous recording as %s: %s; move it away, or "
                           "choose another file with -o",
                           old_path, strerror(cause));
    } else if (rename(file->temporary_path, file->path)) {
        result = explain(file->path, errno, error);
        if (keep)
            rename(old_path, file->path);
    } else {
        free(file->temporary_path);
        file->temporary_path = NULL;
    }
    free(old_path);
    return result;
}

int output_file_close(struct output_file *file, struct error *error)
{
    int result = 0;

    if (file->temporary_path)
        unlink(file->temporary_path);
    if (file->fd >= 0 && close(file->fd) && errno != EINTR)
        result = explain(file->path, errno, error);
    free(file->temporary_path);
    free(file->path);
    *file = (struct output_file){.fd = -1};
    return result;
}
