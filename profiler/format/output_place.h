/*
 * Where an output goes. Root often writes in another user's directory, and that user can put links
 * there and swap them at any moment. So a path is resolved once, one name at a time, and all later
 * work goes through the descriptor of the directory that it led to.
 */
#ifndef PMC_FORMAT_OUTPUT_PLACE_H
#define PMC_FORMAT_OUTPUT_PLACE_H

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "internal/error.h"

struct output_place {
    int directory; /* an O_PATH descriptor */
    char name[NAME_MAX + 1];
    struct stat status; /* of what has that name; st_mode is 0 when nothing has */
    bool is_descriptor; /* a link of /proc to an open file, as behind /dev/stdout */
};

/*
 * Another user's symbolic link is followed only if the path ends in a directory of that user, who
 * could have written there anyway. Close the place even when this fails.
 */
int output_place_find(const char *path, bool follow_last_link, struct output_place *place,
                      struct error *error);

/*
 * Opens the file that was found, without emptying it, and returns the descriptor. Fails if the name
 * has passed to another file since, and for a directory or a disk. Private data is not sent into
 * another user's named pipe. `path` is for messages.
 */
int output_place_open(const struct output_place *place, const char *path, int access_mode,
                      bool is_private, struct error *error);

void output_place_close(struct output_place *place);

/* "cannot write PATH", with the cause and a remedy. Returns -cause. */
int output_failure(const char *path, int cause, struct error *error);

static inline bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

#endif
