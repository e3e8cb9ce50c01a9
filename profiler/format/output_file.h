/* Creates a recording's file without ever harming the previous one. */
#ifndef PMC_FORMAT_OUTPUT_FILE_H
#define PMC_FORMAT_OUTPUT_FILE_H

#include "profiler/format/output_place.h"

/*
 * A recorder holds a write lock on its file from creation to exit. The temporary name is the same
 * for everyone, so a second recorder meets that lock under one name or the other.
 */
#define TEMPORARY_SUFFIX ".pmcprof-new"

struct output_file {
    int fd;
    char *path;
    struct output_place place;
    char *temporary_path; /* in the place's directory; NULL once published, and for a stream */
};

/*
 * Opens a new file of mode 0600 beside `path`, under a temporary name. A pipe or device, and "-"
 * for standard output, are written to directly. A link to a file is replaced, not
 * followed. Fails if another recorder is writing to `path`.
 */
int output_file_create(const char *path, struct output_file *file, struct error *error);

/* Moves the previous recording to PATH.old, and gives the new one its name. */
int output_file_publish(struct output_file *file, struct error *error);

/* Removes the file unless it was published. Fails if the last writes did not reach the disk. */
int output_file_close(struct output_file *file, struct error *error);

/* Whether a recorder is writing to this open file now. */
bool output_file_in_use(int fd);

#endif
