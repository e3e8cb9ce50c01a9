/* Which files a command reads, and where each lies in time. */
#ifndef PMC_CLI_INPUT_FILES_H
#define PMC_CLI_INPUT_FILES_H

#include "profiler/model/timestamp.h"

struct input_file {
    char *path;
    bool is_optional; /* one of many: if it cannot be read, a warning will do */
    struct recording_clock clock;
};

/* A zeroed list is empty. */
struct input_files {
    VEC(struct input_file) list;
    bool on_one_axis; /* they are in the order of their starts, and times count from the first */
};

/* Adds a file, the recordings in a directory, or the matches of a pattern. Reports a failure
 * itself. */
bool input_files_add(struct input_files *files, const char *word, bool is_optional);

/*
 * Reads when each began. They go on one axis if some are parts of one run. `by_wall_clock` asks for
 * that in any case, and for their durations; it fails if a file does not say when it began.
 */
int input_files_place(struct input_files *files, bool by_wall_clock, struct error *error);

/* After input_files_place: whether another file comes from the same run of the recorder. */
bool input_file_is_part(const struct input_files *files, const struct input_file *file);

/* Drops those that lie outside a span of the wall clock, and returns whether any is left. */
bool input_files_keep_span(struct input_files *files, uint64_t from, uint64_t to);

void input_files_free(struct input_files *files);

#endif
