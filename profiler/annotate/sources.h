/* Source files, read on demand. Their paths come from a recording, so they may name anything. */
#ifndef PMC_ANNOTATE_SOURCES_H
#define PMC_ANNOTATE_SOURCES_H

#include <stdbool.h>

#include "notice/notices.h"

struct source_file {
    char *path; /* as recorded */
    char *text;
    VEC(char *) lines; /* into `text`; empty when the file could not be used */
};

struct sources {
    const char *directory; /* where a moved tree is now, or NULL */
    struct notices *notices;
    VEC(struct source_file *) files;
};

/* Borrows both. */
static inline struct sources sources_in(const char *directory, struct notices *notices)
{
    return (struct sources){.directory = directory, .notices = notices};
}

/*
 * Adds a notice when the file cannot be read, or changed after `built` (nanoseconds since 1970).
 * NULL only when memory runs out.
 */
const struct source_file *sources_get(struct sources *sources, const char *path, uint64_t built);
void sources_free(struct sources *sources);

/* Counted from 1. "" where the file has no such line. */
static inline const char *source_line(const struct source_file *file, uint32_t number)
{
    return number && number <= file->lines.count ? file->lines.items[number - 1] : "";
}

/*
 * Widens the lines from *first to *last to the definition of the named function, judging by
 * indentation, since a recording has only the lines that ran. False if it finds none.
 */
bool source_find_definition(const struct source_file *file, const char *function, uint32_t *first,
                            uint32_t *last);

#endif
