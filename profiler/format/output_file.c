#include "profiler/format/output_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool output_file_in_use(int fd)
{
    struct flock lock = {.l_type = F_RDLCK};

    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static bool name_in_use(int directory, const char *name)
{
    int fd = openat(directory, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    bool in_use = fd >= 0 && output_file_in_use(fd);

    if (fd >= 0)
        close(fd);
    return in_use;
}

/* Locks the file, and checks that it still has the name. A file system may have no locks. */
static bool claim(int fd, int directory, const char *name)
{
    struct flock lock = {.l_type = F_WRLCK};
    struct stat opened;
    struct stat named;

    if (fcntl(fd, F_OFD_SETLK, &lock) && (errno == EAGAIN || errno == EACCES))
        return false;
    return fstat(fd, &opened) == 0 && fstatat(directory, name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           is_same_file(&opened, &named);
}

/* Returns the descriptor, -EBUSY when another recorder has the name, or another negative errno. */
static int create_claimed(int directory, const char *name)
{
    int left_behind = openat(directory, name, O_WRONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);

    if (left_behind >= 0) {
        if (claim(left_behind, directory, name))
            unlinkat(directory, name, 0);
        close(left_behind);
    }

    int fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno == EEXIST && (left_behind >= 0 || name_in_use(directory, name)) ? -EBUSY
                                                                                     : -errno;
    if (!claim(fd, directory, name)) {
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
    return output_failure(path, cause, error);
}

/* The next three return the descriptor or a negative errno. */
static int create_temporary(struct output_file *file, struct error *error)
{
    const struct output_place *place = &file->place;
    char *temporary;

    if (asprintf(&temporary, "%s" TEMPORARY_SUFFIX, place->name) < 0)
        return error_no_memory(error);

    int fd = create_claimed(place->directory, temporary);
    if (fd < 0) {
        free(temporary);
        return explain(file->path, -fd, error);
    }
    file->temporary_path = temporary;
    return fd;
}

/* /dev/stdout and its like may lead to a regular file, which is emptied and never renamed. */
static int open_stream(const struct output_file *file, struct error *error)
{
    return output_place_open(&file->place, file->path,
                             O_WRONLY | (file->place.is_descriptor ? O_TRUNC : 0), true, error);
}

static int open_output(struct output_file *file, struct error *error)
{
    struct output_place *place = &file->place;

    if (strcmp(file->path, "-") == 0) {
        int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

        return fd < 0 ? output_failure(file->path, errno, error) : fd;
    }
    if (output_place_find(file->path, true, place, error) == 0 && place->status.st_mode &&
        (!S_ISREG(place->status.st_mode) || place->is_descriptor))
        return open_stream(file, error);
    output_place_close(place);

    int result = output_place_find(file->path, false, place, error);
    return result ? result : create_temporary(file, error);
}

int output_file_create(const char *path, struct output_file *file, struct error *error)
{
    struct error ignored;
    int result = 0;

    *file = (struct output_file){.fd = -1, .path = strdup(path), .place.directory = -1};
    if (!file->path)
        return error_no_memory(error);
    file->fd = open_output(file, error);
    if (file->fd < 0)
        result = file->fd;
    else if (file->temporary_path && name_in_use(file->place.directory, file->place.name))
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
    int directory = file->place.directory;
    const char *name = file->place.name;
    char old_name[sizeof(file->place.name) + sizeof(".old")];
    struct stat previous;

    if (!file->temporary_path)
        return 0;
    snprintf(old_name, sizeof(old_name), "%s.old", name);

    /* An empty file, as mktemp leaves, is not worth displacing an older recording for. */
    bool keep =
        fstatat(directory, name, &previous, AT_SYMLINK_NOFOLLOW) == 0 && previous.st_size > 0;
    if (keep && renameat(directory, name, directory, old_name)) {
        int cause = errno;

        return error_set(error, cause,
                         "cannot keep the previous recording as %s.old: %s; move it away, or "
                         "choose another file with -o",
                         file->path, strerror(cause));
    }
    if (renameat(directory, file->temporary_path, directory, name)) {
        int cause = errno;

        if (keep)
            renameat(directory, old_name, directory, name);
        return explain(file->path, cause, error);
    }
    free(file->temporary_path);
    file->temporary_path = NULL;
    return 0;
}

int output_file_close(struct output_file *file, struct error *error)
{
    int result = 0;

    if (file->temporary_path)
        unlinkat(file->place.directory, file->temporary_path, 0);
    if (file->fd >= 0 && close(file->fd) && errno != EINTR)
        result = explain(file->path, errno, error);
    if (file->path)
        output_place_close(&file->place);
    free(file->temporary_path);
    free(file->path);
    *file = (struct output_file){.fd = -1};
    return result;
}
