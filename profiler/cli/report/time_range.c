#include "profiler/cli/report/time_range.h"

#include <sys/stat.h>

#include "internal/buffer.h"

#define MARKS_LISTED 8

static bool is_time(const char *text)
{
    return strchr("0123456789.+-", text[strspn(text, " ")]);
}

/* Takes the end that `*text` starts with. The second one is all that is left. */
static bool take_end(const char **text, bool is_second, struct time_end *end)
{
    const char *after = timestamp_parse(*text, &end->stamp);

    if (after && (!*after || (*after == ',' && !is_second))) {
        end->kind = END_TIMESTAMP;
        *text = after;
        return true;
    }

    size_t length = is_second ? strlen(*text) : strcspn(*text, ",");
    end->mark = strndup(*text, length);
    *text += length;
    if (!end->mark)
        return cli_have_memory(-ENOMEM);
    end->kind = !length ? END_OPEN : is_time(end->mark) ? END_SECONDS : END_MARK;
    if (end->kind != END_SECONDS || cli_read_time(end->mark, &end->time))
        return true;
    cli_error("--time takes seconds such as 0.5 or 500ms, a time of day such as 14:05:09.25 or "
              "'2026-03-01 14:05:09 +01:00', or a mark, not '%s'",
              end->mark);
    return false;
}

/* A zone that is written once holds for both ends. */
static void share_zone(struct time_zone *zone, const struct time_zone *other)
{
    if (!zone->has_offset && !zone->name[0])
        *zone = *other;
}

bool time_range_take(const char *text, struct time_option *range)
{
    struct time_end *from = &range->from, *to = &range->to;
    const char *rest = text;

    time_range_free(range);
    if (!take_end(&rest, false, from))
        return false;
    range->has_one_end = !*rest;
    if (range->has_one_end) {
        if (from->kind == END_MARK || (from->kind == END_TIMESTAMP && from->stamp.precision))
            return true;
        cli_error("--time takes FROM,TO in seconds, such as 1.5,3 or ,3 or 1.5, (not '%s')", text);
        return false;
    }
    rest++;
    if (!take_end(&rest, true, to))
        return false;
    if (from->kind == END_TIMESTAMP && to->kind == END_TIMESTAMP) {
        share_zone(&from->stamp.zone, &to->stamp.zone);
        share_zone(&to->stamp.zone, &from->stamp.zone);
    }
    if (to->kind == END_SECONDS && from->kind <= END_SECONDS && to->time <= from->time) {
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

static int apply_marks(const struct time_option *range, const struct catalog *catalog,
                       struct sample_filter *filter, struct error *error)
{
    const struct mark *from = NULL;

    if (range->from.kind == END_MARK) {
        from = find_mark(catalog, range->from.mark, 0, NULL);
        if (!from)
            return explain_missing(catalog, range->from.mark, error);
        filter->from = from->time;
    }
    if (range->to.kind == END_MARK || range->has_one_end) {
        const struct mark *to = find_mark(catalog, range->to.mark, filter->from, from);

        if (range->to.mark && !to)
            return explain_missing(catalog, range->to.mark, error);
        /* To a filter, 0 is the end. */
        filter->to = !to ? 0 : to->time > filter->from ? to->time : filter->from + 1;
    }
    return 0;
}

static int ignore_sample(struct sink *sink, const struct sample *sample, struct error *error)
{
    (void)sink;
    (void)sample;
    (void)error;
    return 0;
}

static int resolve_marks(const struct time_option *range, const struct inputs *inputs,
                         struct sample_filter *filter, struct error *error)
{
    struct inputs bare = {.files = inputs->files, .skip_lines = true};
    struct stat status;

    if (inputs->files.list.count > 1 && !inputs->files.on_one_axis)
        return error_set(error, EINVAL,
                         "--time with a mark takes one recording, or the files of one run, since "
                         "each other counts time from its own start");
    vec_for_each(file, &inputs->files.list)
        if (strcmp(file->path, "-") == 0 ||
            (stat(file->path, &status) == 0 && S_ISFIFO(status.st_mode)))
            return error_set(
                error, ESPIPE,
                "--time with a mark reads the recording twice; save it to a file first");

    struct catalog *catalog = catalog_new();
    int result =
        catalog ? inputs_read(&bare, catalog, &(struct sink){.add_sample = ignore_sample}, error)
                : error_no_memory(error);
    if (result == 0)
        result = apply_marks(range, catalog, filter, error);
    catalog_free(catalog);
    return result;
}

typedef VEC(struct recording_clock) clock_list;

/* Gives the ends that are timestamps in nanoseconds since 1970, and leaves the others alone. */
static int find_moments(const struct time_option *range, const clock_list *clocks, uint64_t *from,
                        uint64_t *to, struct error *error)
{
    int result = 0;

    if (range->from.kind == END_TIMESTAMP)
        result =
            timestamp_resolve(&range->from.stamp, clocks->items, clocks->count, 0, from, error);
    if (!result && range->has_one_end)
        *to = *from + range->from.stamp.precision;
    else if (!result && range->to.kind == END_TIMESTAMP)
        result =
            timestamp_resolve(&range->to.stamp, clocks->items, clocks->count, *from, to, error);
    return result;
}

static int explain_span(const clock_list *clocks, uint64_t from, uint64_t to, struct error *error)
{
    const struct recording_clock *first = clocks->items;
    uint64_t end = 0;

    vec_for_each(clock, clocks)
        end = clock->start + clock->duration > end ? clock->start + clock->duration : end;
    return error_set(error, ENOENT, "nothing was recorded %s %s%s%s; the recording%s from %s to %s",
                     from ? "from" : "before", describe_moment(first, from ? from : to, 3).text,
                     from && to != UINT64_MAX ? " to " : "",
                     from && to != UINT64_MAX ? describe_moment(first, to, 3).text : "",
                     clocks->count > 1 ? "s lie" : " lies",
                     describe_moment(first, first->start, 3).text,
                     describe_moment(first, end, 3).text);
}

/* Seconds count from the first file, so files are dropped only if neither end is in seconds. */
static int apply_moments(const struct time_option *range, const clock_list *clocks,
                         struct input_files *files, struct sample_filter *filter,
                         struct error *error)
{
    bool may_drop = range->from.kind != END_SECONDS && range->to.kind != END_SECONDS;
    uint64_t from = 0, to = UINT64_MAX;
    int result = find_moments(range, clocks, &from, &to, error);

    if (result)
        return result;
    if (to <= from)
        return error_set(error, EINVAL, "--time is empty; TO must be later than FROM");
    if (to <= clocks->items[0].start || (may_drop && !input_files_keep_span(files, from, to)))
        return explain_span(clocks, from, to, error);

    uint64_t origin = may_drop ? files->list.items[0].clock.start : clocks->items[0].start;
    if (from > origin)
        filter->from = from - origin;
    if (to != UINT64_MAX)
        filter->to = to - origin;
    return 0;
}

static int resolve_timestamps(const struct time_option *range, struct input_files *files,
                              struct sample_filter *filter, struct error *error)
{
    clock_list clocks = {0};
    bool are_exact = true;
    int result = 0;

    vec_for_each(file, &files->list) {
        are_exact &= file->clock.is_exact || !file->clock.start;
        if (file->clock.start && vec_push(&clocks, file->clock))
            result = error_no_memory(error);
    }
    if (!result && clocks.count)
        result = apply_moments(range, &clocks, files, filter, error);
    if (!result && !are_exact)
        cli_warning("pmcprof 1.0 kept a recording's start only to the second, so --time may be off "
                    "by as much");
    vec_free(&clocks);
    return result;
}

int time_range_resolve(const struct time_option *range, struct inputs *inputs,
                       struct sample_filter *filter, struct error *error)
{
    bool has_timestamp = range->from.kind == END_TIMESTAMP || range->to.kind == END_TIMESTAMP;
    int result = input_files_place(&inputs->files, has_timestamp, error);

    filter->from = range->from.time;
    filter->to = range->to.time;
    if (!result && has_timestamp)
        result = resolve_timestamps(range, &inputs->files, filter, error);
    if (!result && (range->from.kind == END_MARK || range->to.kind == END_MARK))
        result = resolve_marks(range, inputs, filter, error);
    if (!result && filter->to && filter->to <= filter->from)
        return error_set(error, ENOENT, "--time is empty: its start comes after its end");
    return result;
}

void time_range_free(struct time_option *range)
{
    free(range->from.mark);
    free(range->to.mark);
    *range = (struct time_option){0};
}
