/* stat's table. Reasons are long and often shared, so they are footnotes. */
#include "internal/clock.h"
#include "os/procfs.h"
#include "profiler/cli/count/stat_sheet.h"
#include "profiler/model/text.h"
#include "profiler/output/terminal.h"

#define VALUE_COLUMNS 18

struct stat_table {
    FILE *out;
    const struct sheet *sheet;
    const struct output_options *options;
    int event_columns;
    struct names footnotes;
    struct buffer tail;
};

static const char *style(const struct stat_table *table, const char *wanted)
{
    return table->options->color ? wanted : NULL;
}

static struct figure value_figure(const struct sheet_line *line)
{
    struct figure figure;

    if (!line->verdict.has_value)
        snprintf(figure.text, sizeof(figure.text), "%s", status_name(line->verdict.status));
    else if (line->event->scale)
        snprintf(figure.text, sizeof(figure.text), "%.2f %s", line->mean * line->event->scale,
                 line->event->unit);
    else if (strcmp(line->event->unit, "nanoseconds") == 0)
        snprintf(figure.text, sizeof(figure.text), "%.3f ms", line->mean / (double)NS_PER_MS);
    else if (line->spread && line->mean < 100)
        snprintf(figure.text, sizeof(figure.text), "%.2f", line->mean);
    else
        return text_count(line->verdict.value);
    return figure;
}

/* Returns its number, or 0 when memory runs out. */
static size_t footnote_for(struct stat_table *table, const char *reason)
{
    for (size_t i = 0; i < table->footnotes.list.count; i++)
        if (strcmp(table->footnotes.list.items[i], reason) == 0)
            return i + 1;
    return names_add(&table->footnotes, reason) ? 0 : table->footnotes.list.count;
}

static void put_place(const struct stat_table *table, const struct sheet_line *line)
{
    const struct count *count = &line->count;
    bool is_everywhere = line->event->problem;
    char number[16];

    if (table->sheet->interval)
        fprintf(table->out, "%9.3f", (double)table->sheet->interval_end / (double)NS_PER_SECOND);
    if (count->tid >= 0) {
        snprintf(number, sizeof(number), "%d", count->tid);
        fprintf(table->out, " %7s ", is_everywhere ? "" : number);
        put_padded(table->out, NULL, is_everywhere ? "" : count->thread_name,
                   -(THREAD_NAME_SIZE - 1));
    }
    if (count->cpu >= 0) {
        snprintf(number, sizeof(number), "CPU %d", count->cpu);
        fprintf(table->out, "  %-7s", is_everywhere ? "" : number);
    }
}

static void compose_tail(struct stat_table *table, const struct sheet_line *line)
{
    struct buffer *tail = &table->tail;
    enum pmc_status status = line->verdict.status;

    tail->size = 0;
    if (line->spread && line->mean > 0)
        buffer_printf(tail, "  ±%5.1f%%", 100 * spread_deviation(line->spread) / line->mean);
    if (line->ratio_unit)
        buffer_printf(tail, "  %.2f%s%s", line->ratio, line->ratio_unit[0] == '%' ? "" : " ",
                      line->ratio_unit);
    if (status == PMC_SCALED || status == PMC_IDLE)
        buffer_printf(tail, "  %s", status_name(status));
    if (line->verdict.reason.message[0]) {
        size_t number = footnote_for(table, line->verdict.reason.message);

        tail->failed |= !number;
        buffer_printf(tail, "  [%zu]", number);
    }
}

static void put_line(struct stat_table *table, const struct sheet_line *line)
{
    compose_tail(table, line);
    put_place(table, line);
    put_padded(table->out, style(table, line->verdict.has_value ? STYLE_BOLD : STYLE_FAINT),
               value_figure(line).text, VALUE_COLUMNS);
    fputs("  ", table->out);
    put_padded(table->out, NULL, line->event->name, table->tail.size ? -table->event_columns : 0);
    fprintf(table->out, "%s\n", buffer_text(&table->tail));
}

static void put_elapsed(const struct stat_table *table)
{
    const struct sheet *sheet = table->sheet;
    double mean = (double)sheet->elapsed / sheet->runs;

    fprintf(table->out, "\n%*.3f ms  elapsed", VALUE_COLUMNS - 3, mean / (double)NS_PER_MS);
    if (sheet->runs > 1)
        fprintf(table->out, "%*s  ±%5.1f%%  mean and standard deviation of %u runs",
                table->event_columns - (int)strlen("elapsed"), "",
                100 * spread_deviation(&sheet->elapsed_spread) / mean, sheet->runs);
    fputc('\n', table->out);
}

static void put_footnotes(const struct stat_table *table)
{
    if (table->footnotes.list.count && !table->sheet->interval)
        fputc('\n', table->out);
    for (size_t i = 0; i < table->footnotes.list.count; i++) {
        char label[32];

        snprintf(label, sizeof(label), "  [%zu] ", i + 1);
        put_hanging(table->out, style(table, STYLE_FAINT), label, table->footnotes.list.items[i],
                    table->options->columns);
    }
}

int sheet_write_table(FILE *out, const struct sheet *sheet, const struct output_options *options)
{
    struct stat_table table = {out, sheet, options, .event_columns = (int)strlen("elapsed")};
    size_t places = sheet->counts.rows.count / sheet->counting->asked_count;

    for (size_t i = 0; i < sheet->counting->asked_count; i++) {
        int columns = (int)display_width(sheet->counting->events.events.items[i].name);

        table.event_columns = columns > table.event_columns ? columns : table.event_columns;
    }
    if (!sheet->interval)
        fputc('\n', out);
    for (size_t row = 0; row < sheet->counts.rows.count; row++) {
        struct sheet_line line;

        sheet_line(sheet, row, &line);
        /* An event that cannot be counted is the same in every place and every interval. */
        if (!line.event->problem || (row % places == 0 && sheet->interval <= 1))
            put_line(&table, &line);
    }
    if (!sheet->interval && sheet->elapsed)
        put_elapsed(&table);
    put_footnotes(&table);

    bool failed = table.tail.failed;
    names_free(&table.footnotes);
    buffer_free(&table.tail);
    return failed ? -ENOMEM : 0;
}
