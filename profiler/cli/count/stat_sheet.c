#include "profiler/cli/count/stat_sheet.h"

#include <math.h>

static void spread_add(struct spread *spread, double value)
{
    double step = value - spread->mean;

    spread->min = spread->count ? fmin(spread->min, value) : value;
    spread->max = fmax(spread->max, value);
    spread->mean += step / ++spread->count;
    spread->squares += step * (value - spread->mean);
}

double spread_deviation(const struct spread *spread)
{
    return spread->count > 1 ? sqrt(spread->squares / (spread->count - 1)) : 0;
}

int sheet_add_run(struct sheet *sheet, const struct counts *counts, uint64_t elapsed)
{
    for (size_t i = 0; i < counts->rows.count; i++) {
        struct count count = counts->rows.items[i];
        struct verdict verdict;

        if (i < sheet->counts.rows.count)
            reading_add(&sheet->counts.rows.items[i].reading, &count.reading);
        else if (vec_push(&sheet->spreads, (struct spread){0}) ||
                 vec_push(&sheet->counts.rows, count))
            return -ENOMEM;
        counting_judge(sheet->counting, &count, &verdict);
        if (verdict.has_value)
            spread_add(&sheet->spreads.items[i], (double)verdict.value);
    }
    sheet->runs++;
    sheet->elapsed += elapsed;
    spread_add(&sheet->elapsed_spread, (double)elapsed);
    return 0;
}

void sheet_clear(struct sheet *sheet)
{
    vec_free(&sheet->counts.rows);
    vec_free(&sheet->spreads);
    *sheet = (struct sheet){.counting = sheet->counting};
}

static void derive_ratio(const struct sheet *sheet, size_t row, struct sheet_line *line)
{
    size_t places = sheet->counts.rows.count / sheet->counting->asked_count;
    uint64_t base_value = sheet->elapsed;
    struct ratio ratio = {.unit = "CPUs used"};

    if (!line->verdict.has_value || line->verdict.status == PMC_IDLE)
        return;
    if (!attr_is_clock(&line->event->parts.items[0].attr)) {
        if (!count_find_ratio(&sheet->counting->events, line->count.event, &ratio))
            return;

        struct count base = sheet->counts.rows.items[ratio.denominator * places + row % places];
        struct verdict verdict;

        counting_judge(sheet->counting, &base, &verdict);
        base_value = verdict.value;
    }
    if (base_value) {
        line->ratio = (ratio.is_rate ? 100 : 1) * (double)line->verdict.value / (double)base_value;
        line->ratio_unit = ratio.unit;
    }
}

static void divide_rounding(uint64_t *sum, unsigned runs)
{
    *sum = *sum / runs + (*sum % runs * 2 >= runs);
}

void sheet_line(const struct sheet *sheet, size_t row, struct sheet_line *line)
{
    *line = (struct sheet_line){.count = sheet->counts.rows.items[row]};
    line->event = &sheet->counting->events.events.items[line->count.event];
    counting_judge(sheet->counting, &line->count, &line->verdict);
    derive_ratio(sheet, row, line);

    line->mean = (double)line->verdict.value / sheet->runs;
    if (sheet->spreads.items[row].count > 1)
        line->spread = &sheet->spreads.items[row];
    divide_rounding(&line->verdict.value, sheet->runs);
    divide_rounding(&line->count.reading.value, sheet->runs);
    divide_rounding(&line->count.reading.enabled, sheet->runs);
    divide_rounding(&line->count.reading.running, sheet->runs);
}
