/* stat -x: the fields of `perf stat -x`, in its order, so that scripts written for that work. */
#include <inttypes.h>
#include <math.h>

#include "internal/clock.h"
#include "profiler/cli/count/stat_sheet.h"
#include "profiler/model/text.h"

/* There is no quoting, so a separator inside a name or a reason becomes another character. */
static void put_field(FILE *out, const char *text, const char *separator)
{
    size_t length = strlen(separator);

    while (*text) {
        char bytes[4];

        if (strncmp(text, separator, length) == 0) {
            putc(*separator == ' ' ? '_' : ' ', out);
            text += length;
        } else {
            fwrite(bytes, 1, text_encode(text_next(&text), bytes), out);
        }
    }
}

static void put_place(FILE *out, const struct sheet *sheet, const struct count *count,
                      const char *separator)
{
    if (sheet->interval)
        fprintf(out, "%.9f%s", (double)sheet->interval_end / (double)NS_PER_SECOND, separator);
    if (sheet->counting->split.per_thread) {
        put_field(out, count->tid >= 0 ? count->thread_name : "all", separator);
        fprintf(out, "-%" PRId32 "%s", count->tid >= 0 ? count->tid : 0, separator);
    }
    if (sheet->counting->split.per_cpu && count->cpu >= 0)
        fprintf(out, "CPU%d%s", count->cpu, separator);
    else if (sheet->counting->split.per_cpu)
        fprintf(out, "all%s", separator);
}

/* The value and its unit. */
static void put_value(FILE *out, const struct sheet_line *line, const char *separator)
{
    const struct event *event = line->event;
    bool is_time = strcmp(event->unit, "nanoseconds") == 0;

    if (!line->verdict.has_value)
        fputs(line->verdict.status == PMC_UNSUPPORTED ? "<not supported>" : "<not counted>", out);
    else if (is_time || event->scale)
        fprintf(out, "%.2f", is_time ? line->mean / (double)NS_PER_MS : line->mean * event->scale);
    else
        fprintf(out, "%" PRIu64, line->verdict.value);
    fputs(separator, out);
    put_field(out, is_time ? "msec" : event->scale ? event->unit : "", separator);
    fputs(separator, out);
}

static void put_row(FILE *out, const struct sheet *sheet, const struct sheet_line *line,
                    const char *separator)
{
    const struct reading *reading = &line->count.reading;

    put_place(out, sheet, &line->count, separator);
    put_value(out, line, separator);
    put_field(out, line->event->name, separator);
    if (sheet->runs > 1)
        fprintf(out, "%s%.2f%%", separator,
                line->spread && line->mean > 0
                    ? 100 * spread_deviation(line->spread) / sqrt(line->spread->count) / line->mean
                    : 0);
    fprintf(out, "%s%" PRIu64 "%s%.2f%s", separator, reading->running, separator,
            reading->enabled ? 100 * (double)reading->running / (double)reading->enabled : 100,
            separator);
    if (line->ratio_unit && line->verdict.value)
        fprintf(out, "%.3f", line->ratio);
    fputs(separator, out);
    /* A count that is 0 or missing has no derived figure, and its reason takes that place. */
    put_field(out,
              line->ratio_unit && line->verdict.value ? line->ratio_unit
                                                      : line->verdict.reason.message,
              separator);
    putc('\n', out);
}

void sheet_write_csv(FILE *out, const struct sheet *sheet, const char *separator)
{
    for (size_t row = 0; row < sheet->counts.rows.count; row++) {
        struct sheet_line line;

        sheet_line(sheet, row, &line);
        put_row(out, sheet, &line, separator);
    }
}
