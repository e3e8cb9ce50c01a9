#include <inttypes.h>

#include "internal/clock.h"
#include "profiler/cli/count/stat_sheet.h"
#include "profiler/output/escape.h"

static void put_text(FILE *out, const char *key, const char *text)
{
    fprintf(out, ", \"%s\": ", key);
    if (text)
        put_json_string(out, text);
    else
        fputs("null", out);
}

static void put_number(FILE *out, const char *key, bool is_known, uint64_t number)
{
    if (is_known)
        fprintf(out, ", \"%s\": %" PRIu64, key, number);
    else
        put_text(out, key, NULL);
}

static void put_counter(FILE *out, const struct sheet *sheet, const struct sheet_line *line)
{
    const struct count *count = &line->count;
    const char *reason = line->verdict.reason.message;

    fputs("{\"event\": ", out);
    put_json_string(out, line->event->name);
    put_number(out, "cpu", count->cpu >= 0, (uint64_t)count->cpu);
    if (sheet->counting->split.per_thread) {
        put_number(out, "tid", count->tid >= 0, (uint64_t)count->tid);
        put_text(out, "thread", count->tid >= 0 ? count->thread_name : NULL);
    }
    put_number(out, "value", line->verdict.has_value, line->verdict.value);
    put_number(out, "raw", true, count->reading.value);
    put_text(out, "unit", line->event->unit);
    if (line->event->scale)
        fprintf(out, ", \"scale\": %.17g", line->event->scale);
    put_number(out, "time_enabled", true, count->reading.enabled);
    put_number(out, "time_running", true, count->reading.running);
    put_text(out, "status", status_name(line->verdict.status));
    put_text(out, "reason", *reason ? reason : NULL);
    if (line->ratio_unit) {
        fprintf(out, ", \"ratio\": %.6g", line->ratio);
        put_text(out, "ratio_unit", line->ratio_unit);
    }
    if (line->spread)
        fprintf(out, ", \"mean\": %.15g, \"stddev\": %.6g, \"min\": %.0f, \"max\": %.0f",
                line->mean, spread_deviation(line->spread), line->spread->min, line->spread->max);
    fputc('}', out);
}

void sheet_write_json(FILE *out, const struct sheet *sheet)
{
    const char *line_break = sheet->interval ? "" : "\n ";

    fputs("{\"counters\": [", out);
    for (size_t row = 0; row < sheet->counts.rows.count; row++) {
        struct sheet_line line;

        sheet_line(sheet, row, &line);
        fprintf(out, "%s%s%s", row ? "," : "", line_break, row || !sheet->interval ? " " : "");
        put_counter(out, sheet, &line);
    }
    fprintf(out, "],%s \"elapsed\": %" PRIu64, *line_break ? "\n" : "",
            sheet->elapsed / sheet->runs);
    if (sheet->runs > 1)
        fprintf(out, ", \"elapsed_stddev\": %.0f", spread_deviation(&sheet->elapsed_spread));
    if (sheet->interval)
        fprintf(out, ", \"time\": %.6f", (double)sheet->interval_end / (double)NS_PER_SECOND);
    fprintf(out, ", \"runs\": %u, \"notices\": ", sheet->runs);
    put_json_notices(out, &sheet->counting->events.notices);
    fputs("}\n", out);
}
