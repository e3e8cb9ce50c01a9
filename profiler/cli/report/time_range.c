#include "profiler/cli/report/time_range.h"

#include <sys/stat.h>

#include "internal/buffer.h"

#define MARKS_LISTED 8

static bool is_time(const char *text)
{
    return strchr("0123456789.+-", text[strspn(text, " ")]);
}

/* Takes over `text`, which is NULL when memory ran out. */
static bool take_end(char *text, uint64_t *time, char **mark)
{
    if (!text)
        return cli_have_memory(-ENOMEM);
    if (!is_time(text)) {
        *mark = text;
        return true;
    }

    bool is_valid = !text[0] || cli_parse_seconds("--time", text, time);
    free(text);
    return is_valid;
}

bool time_range_take(const char *text, struct sample_filter *filter, struct time_marks *marks)
{
    const char *comma = strchr(text, ',');

    time_marks_free(marks);
    filter->from = filter->to = 0;
    if (!comma && is_time(text)) {
        cli_error("--time takes FROM,TO in seconds, such as 1.5,3 or ,3 or 1.5, (not '%s')", text);
        return false;
    }
    marks->until_next = !comma;
    if (!take_end(strndup(text, strcspn(text, ",")), &filter->from, &marks->from) ||
        (comma && !take_end(strdup(comma + 1), &filter->to, &marks->to)))
        return false;
    if (comma && comma[1] && !marks->to && filter->to <= filter->from) {
        cli_error("--time %s is empty; TO must be later than FROM", text);
        return false;
    }
    return true;
}

/* The first mark after `time` that has this text, or with NULL any text. */
static const struct mark *find_mark(const struct catalog *catalog, const char *text, uint64_t time,
                                    const struct mark *after)
{
    vec_for_each(mark, &catalog->marks)
        if (mark->kind == MARK_TEXT && mark->time >= time && (!after || mark > after) &&
            (!text || strcmp(catalog_text(catalog, mark->text), text) == 0))
            return mark;
    return NULL;
}

static int explain_missing(const struct catalog *catalog, const char *text, struct error *error)
{
    const struct mark *mark = NULL;
    struct buffer list = {0};

    if (find_mark(catalog, text, 0, NULL))
        return error_set(error, ENOENT, "--time is empty: no mark '%.60s' comes after its start",
                         text);
    for (int i = 0; i <= MARKS_LISTED && (mark = find_mark(catalog, NULL, 0, mark)); i++)
        buffer_printf(&list,
                      i < MARKS_LISTED ? "%s'%.30s'" : "%sand more, which --format json lists",
                      i ? ", " : "", catalog_text(catalog, mark->text));
    error_describe(error, "--time: '%.60s' is neither seconds nor a mark; the recording has %s",
                   text, list.size ? buffer_text(&list) : "no marks");
    buffer_free(&list);
    return -ENOENT;
}

static int apply_marks(const struct time_marks *marks, const struct catalog *catalog,
                       struct sample_filter *filter, struct error *error)
{
    const struct mark *from = marks->from ? find_mark(catalog, marks->from, 0, NULL) : NULL;

    if (marks->from && !from)
        return explain_missing(catalog, marks->from, error);
    if (from)
        filter->from = from->time;
    if (marks->to || marks->until_next) {
        const struct mark *to = find_mark(catalog, marks->to, filter->from, from);

        if (marks->to && !to)
            return explain_missing(catalog, marks->to, error);
        /* To a filter, 0 is the end. */
        filter->to = !to ? 0 : to->time > filter->from ? to->time : filter->from + 1;
    }
    if (filter->to && filter->to <= filter->from)
        return error_set(error, ENOENT, "--time is empty: the mark '%.60s' comes after its end",
                         marks->from);
    return 0;
}

static int ignore_sample(struct sink *sink, const struct sample *sample, struct error *error)
{
    (void)sink;
    (void)sample;
    (void)error;
    return 0;
}

int time_range_resolve(const struct time_marks *marks, const struct inputs *inputs,
                       struct sample_filter *filter, struct error *error)
{
    const char *path = inputs->paths.count ? inputs->paths.items[0] : DEFAULT_RECORDING;
    struct inputs bare = {.paths = inputs->paths, .skip_lines = true};
    struct stat status;

    if (!marks->from && !marks->to)
        return 0;
    if (inputs->paths.count > 1)
        return error_set(error, EINVAL,
                         "--time with a mark takes one recording, since each counts time from its "
                         "own start");
    if (strcmp(path, "-") == 0 || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)))
        return error_set(error, ESPIPE,
                         "--time with a mark reads the recording twice; save it to a file first");

    struct catalog *catalog = catalog_new();
    int result =
        catalog ? inputs_read(&bare, catalog, &(struct sink){.add_sample = ignore_sample}, error)
                : error_no_memory(error);
    if (result == 0)
        result = apply_marks(marks, catalog, filter, error);
    catalog_free(catalog);
    return result;
}

void time_marks_free(struct time_marks *marks)
{
    free(marks->from);
    free(marks->to);
    *marks = (struct time_marks){0};
}
