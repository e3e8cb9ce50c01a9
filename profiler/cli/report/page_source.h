/* The source text that `report --source` puts into the HTML viewer. */
#ifndef PMC_CLI_PAGE_SOURCE_H
#define PMC_CLI_PAGE_SOURCE_H

#include "profiler/annotate/sources.h"
#include "profiler/output/output.h"

struct page_source {
    struct source_reader reader;
    struct sources files;
    struct notices *notices;
    struct notices of_last_file;
    const struct source_file *last_file;
    struct buffer line;
    uint64_t recorded; /* nanoseconds since 1970 */
};

/* Borrows both; `directory` may be NULL. Warnings go among the view's notices. */
void page_source_open(struct page_source *source, struct view *view, const char *directory);
void page_source_close(struct page_source *source);

#endif
