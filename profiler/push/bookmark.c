#include "profiler/push/bookmark.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "profiler/format/output_place.h"

#define SUFFIX "-pushed"
#define STAMP_COLUMNS 23
#define LINE_SIZE (STAMP_COLUMNS + sizeof("9999\n") - 1)

int bookmark_open(struct bookmark *bookmark, const char *series, const char *newest_stamp,
                  struct error *error)
{
    struct output_place place;
    struct stat status = {0};
    char name[NAME_MAX + sizeof(SUFFIX)];
    int result = output_place_find(series, false, &place, error);

    *bookmark = (struct bookmark){.fd = -1};
    if (result == 0) {
        snprintf(name, sizeof(name), "%s" SUFFIX, place.name);
        bookmark->fd = openat(place.directory, name,
                              O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
        if (bookmark->fd < 0 || fstat(bookmark->fd, &status))
            result = error_set(error, EIO, "cannot open %s" SUFFIX ": %s", series, strerror(errno));
        else if (!S_ISREG(status.st_mode) || status.st_nlink != 1 || status.st_uid != geteuid() ||
                 (status.st_size && (size_t)status.st_size != LINE_SIZE))
            result = error_set(error, EEXIST,
                               "%s" SUFFIX " is not a file that this user's pmcprof made; remove "
                               "it, or choose another name with -o",
                               series);
    }
    output_place_close(&place);
    return result || status.st_size ? result
                                    : bookmark_move(bookmark, newest_stamp, ALL_EVENTS, error);
}

bool bookmark_acquire(struct bookmark *bookmark)
{
    char line[LINE_SIZE + 1] = "";

    /* Any other failure means a file system without locks. */
    if (flock(bookmark->fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
        return false;
    if (pread(bookmark->fd, line, LINE_SIZE, 0) != (ssize_t)LINE_SIZE)
        return true;
    bookmark->events = (unsigned)strtoul(line + STAMP_COLUMNS, NULL, 10);
    snprintf(bookmark->stamp, sizeof(bookmark->stamp), "%.*s", (int)strspn(line, "0123456789-"),
             line);
    return true;
}

int bookmark_move(struct bookmark *bookmark, const char *stamp, unsigned events,
                  struct error *error)
{
    char line[LINE_SIZE + 1];

    snprintf(bookmark->stamp, sizeof(bookmark->stamp), "%s", stamp);
    bookmark->events = events;
    snprintf(line, sizeof(line), "%-*s%04u\n", STAMP_COLUMNS, bookmark->stamp,
             events % (ALL_EVENTS + 1));
    if (pwrite(bookmark->fd, line, LINE_SIZE, 0) == (ssize_t)LINE_SIZE &&
        fdatasync(bookmark->fd) == 0)
        return 0;
    return error_set(error, EIO,
                     "cannot note what has been uploaded (%s), so a restart may send files again; "
                     "check the disk",
                     strerror(errno));
}

void bookmark_close(struct bookmark *bookmark)
{
    if (bookmark->fd >= 0)
        close(bookmark->fd);
    bookmark->fd = -1;
}
