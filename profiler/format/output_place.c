#include "profiler/format/output_place.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAX_LINKS 40 /* as in the kernel */

struct path_walk {
    struct output_place *place;
    char rest[PATH_MAX];
    unsigned links;
    uid_t link_owner; /* the other user whose link was followed; 0 for none */
    bool has_two_owners;
};

int output_failure(const char *path, int cause, struct error *error)
{
    return error_set(error, cause, "cannot write %s: %s; %s", path, strerror(cause),
                     cause == ENOENT   ? "create its directory, or choose another"
                     : cause == EISDIR ? "give the name of a file"
                                       : "choose a place that you can write to");
}

static bool is_another_user(uid_t owner)
{
    return owner != 0 && owner != geteuid();
}

static int enter(struct output_place *place, const char *name, int flags)
{
    int directory = openat(place->directory, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);

    if (directory < 0)
        return -errno;
    output_place_close(place);
    place->directory = directory;
    return 0;
}

/* Moves the first name of `rest` to the place. A final slash leaves "." to come. */
static int take_name(struct path_walk *walk)
{
    size_t length = strcspn(walk->rest, "/");
    const char *next = walk->rest + length + strspn(walk->rest + length, "/");

    if (length > NAME_MAX)
        return -ENAMETOOLONG;
    snprintf(walk->place->name, sizeof(walk->place->name), "%.*s", (int)length, walk->rest);
    if (walk->rest[length] && !*next)
        next = ".";
    memmove(walk->rest, next, strlen(next) + 1);
    return 0;
}

/* Ordinary users share directories through each other's links, so only root distrusts them all. */
static bool distrusts(const struct path_walk *walk, const struct stat *link)
{
    struct stat directory;

    return is_another_user(link->st_uid) &&
           (geteuid() == 0 || !walk->rest[0] || fstat(walk->place->directory, &directory) ||
            (directory.st_mode & S_IWOTH));
}

static int follow_link(struct path_walk *walk, int link)
{
    const struct stat *status = &walk->place->status;
    char target[PATH_MAX];
    ssize_t length = readlinkat(link, "", target, sizeof(target));
    size_t rest_size = strlen(walk->rest) + 1;

    if (length < 0)
        return -errno;
    if (++walk->links > MAX_LINKS)
        return -ELOOP;
    if ((size_t)length + 1 + rest_size > sizeof(walk->rest))
        return -ENAMETOOLONG;
    if (distrusts(walk, status)) {
        walk->has_two_owners |= walk->link_owner && walk->link_owner != status->st_uid;
        walk->link_owner = status->st_uid;
    }
    if (walk->rest[0])
        target[length++] = '/';
    memmove(walk->rest + length, walk->rest, rest_size);
    memcpy(walk->rest, target, (size_t)length);
    return 0;
}

/* The text of a link in /proc is only a description, so the kernel must follow it. */
static bool is_in_proc(int fd)
{
    struct statfs file_system;

    return fstatfs(fd, &file_system) == 0 && file_system.f_type == PROC_SUPER_MAGIC;
}

/* Takes one name. The walk is over when nothing is left in `rest`. */
static int take_step(struct path_walk *walk, bool follow_last_link)
{
    struct output_place *place = walk->place;
    bool is_absolute = walk->rest[0] == '/';
    int result = take_name(walk);
    bool is_last = !walk->rest[0];

    if (result || is_absolute)
        return result ? result : enter(place, "/", 0);

    int entry = openat(place->directory, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    place->status.st_mode = 0;
    if (entry < 0)
        return is_last && errno == ENOENT ? 0 : -errno;
    if (fstat(entry, &place->status)) {
        result = -errno;
    } else if (!S_ISLNK(place->status.st_mode)) {
        result = is_last ? 0 : enter(place, place->name, O_NOFOLLOW);
    } else if (!is_in_proc(entry)) {
        result = is_last && !follow_last_link ? 0 : follow_link(walk, entry);
    } else if (is_last) {
        place->is_descriptor = true;
        result = fstatat(place->directory, place->name, &place->status, 0) ? -errno : 0;
    } else {
        result = enter(place, place->name, 0);
    }
    close(entry);
    return result;
}

/* In a user namespace, root's links in /dev appear to be another user's. */
static bool names_own_descriptor(const char *path)
{
    return strcmp(path, "/dev/stdout") == 0 || strcmp(path, "/dev/stderr") == 0 ||
           (strncmp(path, "/dev/fd/", 8) == 0 && !strchr(path + 8, '/'));
}

int output_place_find(const char *path, bool follow_last_link, struct output_place *place,
                      struct error *error)
{
    struct path_walk walk = {.place = place};
    struct stat directory;
    int result = *path ? 0 : -ENOENT;

    *place = (struct output_place){.directory = AT_FDCWD};
    if ((size_t)snprintf(walk.rest, sizeof(walk.rest), "%s", path) >= sizeof(walk.rest))
        result = -ENAMETOOLONG;
    if (!result && *path != '/')
        result = enter(place, ".", 0);
    while (!result && walk.rest[0])
        result = take_step(&walk, follow_last_link);
    if (result)
        return output_failure(path, -result, error);
    if (!walk.link_owner || names_own_descriptor(path) ||
        (!walk.has_two_owners && fstat(place->directory, &directory) == 0 &&
         directory.st_uid == walk.link_owner))
        return 0;
    return error_set(error, EACCES,
                     "cannot write %s: a symbolic link of user %u leads it to a directory that is "
                     "not theirs; remove the link, or give the real path",
                     path, (unsigned)walk.link_owner);
}

/* Whoever ran sudo may read the output anyway. */
static bool is_foreign_pipe(const struct output_place *place)
{
    const char *sudo_user = getenv("SUDO_UID");

    return S_ISFIFO(place->status.st_mode) && !place->is_descriptor &&
           is_another_user(place->status.st_uid) &&
           !(sudo_user && strtoul(sudo_user, NULL, 10) == place->status.st_uid);
}

int output_place_open(const struct output_place *place, const char *path, int access_mode,
                      bool is_private, struct error *error)
{
    struct stat opened;

    if (S_ISDIR(place->status.st_mode) || S_ISBLK(place->status.st_mode))
        return output_failure(path, S_ISDIR(place->status.st_mode) ? EISDIR : EPERM, error);
    if (is_private && is_foreign_pipe(place))
        return error_set(error, EACCES,
                         "cannot write %s: it is a pipe of user %u, and this output is private; "
                         "if you mean it, give -o - and redirect that",
                         path, (unsigned)place->status.st_uid);

    int fd = openat(place->directory, place->name,
                    access_mode | O_NOCTTY | O_CLOEXEC | (place->is_descriptor ? 0 : O_NOFOLLOW));
    if (fd < 0)
        return output_failure(path, errno, error);
    /* A new file can get the number of a deleted one, so its kind and owner are compared too. */
    if (fstat(fd, &opened) == 0 && is_same_file(&opened, &place->status) &&
        opened.st_mode == place->status.st_mode && opened.st_uid == place->status.st_uid)
        return fd;
    close(fd);
    return error_set(error, ESTALE,
                     "cannot write %s: it was replaced while being opened; choose a directory that "
                     "others cannot write to",
                     path);
}

void output_place_close(struct output_place *place)
{
    if (place->directory >= 0)
        close(place->directory);
    place->directory = -1;
}
