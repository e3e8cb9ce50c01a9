#include "profiler/cli/report/page_source.h"

#include "internal/clock.h"
#include "profiler/model/timestamp.h"

#define TAB_WIDTH 4
/* Generated code may have a whole program on one line. */
#define LONGEST_LINE 500

/* The page says where a file is missing, as many of a library's are, so that is no warning. */
static int open_file(struct page_source *source, const char *path)
{
    if (source->last_file && strcmp(source->last_file->path, path) == 0)
        return 0;
    notices_free(&source->of_last_file);
    source->of_last_file = (struct notices){0};
    source->last_file = sources_get(&source->files, path, source->recorded);
    if (!source->last_file)
        return -ENOMEM;
    return source->last_file->lines.count ? notices_add_all(source->notices, &source->of_last_file)
                                          : 0;
}

static int read_line(struct source_reader *self, const char *path, uint32_t number,
                     const char **text)
{
    struct page_source *source = (struct page_source *)self;
    struct buffer *line = &source->line;

    if (open_file(source, path))
        return -ENOMEM;
    if (number > source->last_file->lines.count)
        return 0;

    const char *at = source_line(source->last_file, number);
    for (line->size = 0; *at && line->size < LONGEST_LINE; at++) {
        if (*at == '\t')
            buffer_printf(line, "%*s", (int)(TAB_WIDTH - line->size % TAB_WIDTH), "");
        else
            buffer_append(line, at, 1);
    }
    buffer_append_text(line, *at ? "…" : "");
    *text = buffer_text(line);
    return line->failed ? -ENOMEM : 0;
}

void page_source_open(struct page_source *source, struct view *view, const char *directory)
{
    struct recording_clock clock = recording_clock_of(view->catalog);

    *source = (struct page_source){
        .reader = {read_line},
        .files = sources_in(directory, &source->of_last_file),
        .notices = &view->notices,
        .recorded = clock.start ? clock.start + (clock.is_exact ? 0 : NS_PER_SECOND) : UINT64_MAX,
    };
}

void page_source_close(struct page_source *source)
{
    sources_free(&source->files);
    notices_free(&source->of_last_file);
    buffer_free(&source->line);
}
