/* A comparison for the terminal, and the wording that the other outputs borrow. */
#include <math.h>

#include "profiler/output/diff/diff.h"
#include "profiler/output/escape.h"
#include "profiler/output/summary.h"
#include "profiler/output/terminal.h"

#define GAP 2
#define MIN_NAME_COLUMNS 18
#define MIN_NAME_COLUMNS_BESIDE_COSTS 26
#define MAX_FURTHER_ROWS 10 /* in each table after the first */
#define MAX_CALLERS 32

/* A narrow terminal loses them from the end. */
enum column {
    COLUMN_CHANGE,
    COLUMN_OLD_SHARE,
    COLUMN_NEW_SHARE,
    COLUMN_INTERVAL,
    COLUMN_GROWTH,
    COLUMN_OLD_COST,
    COLUMN_NEW_COST,
    COLUMN_COUNT,
};

static const char *const headings[COLUMN_COUNT] = {
    "change ", "old", "new", "interval", "cost", "old cost", "new cost",
};

struct diff_printer {
    FILE *out;
    const struct comparison *comparison;
    const struct output_options *options;
    struct buffer text, room;
};

struct figure diff_points(double share)
{
    struct figure figure;

    snprintf(figure.text, sizeof(figure.text), "%+.1f", 100 * share);
    return figure;
}

struct figure diff_interval(const struct change *share)
{
    struct figure figure;

    snprintf(figure.text, sizeof(figure.text), "%+.1f to %+.1f", 100 * share->low,
             100 * share->high);
    return figure;
}

struct figure diff_growth(const struct change *cost)
{
    struct figure figure;

    if (!change_is_significant(cost))
        return (struct figure){"~"};
    if (cost->before == 0)
        return (struct figure){"new"};
    if (cost->after == 0)
        return (struct figure){"gone"};
    snprintf(figure.text, sizeof(figure.text), "%+.0f%%", 100 * (cost->after / cost->before - 1));
    return figure;
}

struct figure diff_total(const struct change *total)
{
    struct figure figure;

    snprintf(figure.text, sizeof(figure.text), "%+.1f%% (%+.1f%% to %+.1f%%)",
             100 * (total->after / total->before - 1), 100 * fmax(-1, total->low / total->before),
             100 * total->high / total->before);
    return figure;
}

void describe_side(struct buffer *text, const struct comparison *comparison, enum side side)
{
    const struct runs *runs = &comparison->runs[side];

    buffer_printf(text, "%s%s in %s",
                  text_amount((double)runs->whole.sum.weight / runs->count, comparison->unit).text,
                  runs->count > 1 ? " a run" : "", text_samples(runs->whole.sum.samples).text);
    if (runs->count > 1)
        buffer_printf(text, " from %u recordings", runs->count);
}

const char *describe_intervals(const struct comparison *comparison)
{
    if (comparison->runs[SIDE_OLD].count + comparison->runs[SIDE_NEW].count == 2)
        return "Intervals hold together with 95% confidence, for sampling noise alone. Give three "
               "recordings a side to allow for the spread between runs too.";
    if (comparison->runs[SIDE_OLD].count + comparison->runs[SIDE_NEW].count < 6)
        return "Intervals hold together with 95% confidence, for sampling noise and the spread "
               "between runs. So few runs say little about that spread: give three a side.";
    return "Intervals hold together with 95% confidence, for sampling noise and the spread "
           "between runs.";
}

static struct figure cell(const struct diff_printer *printer, const struct difference *difference,
                          enum column column)
{
    const struct change *share = &difference->share, *cost = &difference->cost;
    const char *unit = text_unit_in_cells(printer->comparison->unit);
    struct figure figure;

    switch (column) {
    case COLUMN_CHANGE:
        snprintf(figure.text, sizeof(figure.text), "%s%c",
                 diff_points(share->after - share->before).text,
                 change_is_significant(share) ? '*' : ' ');
        return figure;
    case COLUMN_OLD_SHARE:
        return text_percent(share->before, 1);
    case COLUMN_NEW_SHARE:
        return text_percent(share->after, 1);
    case COLUMN_INTERVAL:
        return diff_interval(share);
    case COLUMN_GROWTH:
        return diff_growth(cost);
    default:
        return text_amount(column == COLUMN_OLD_COST ? cost->before : cost->after, unit);
    }
}

/* A column that does not fit gets no width. Returns what is left for the names. */
static size_t measure_columns(const struct diff_printer *printer, const difference_list *rows,
                              enum family family, int *widths)
{
    enum column end = family == FAMILY_STACKS ? COLUMN_GROWTH : COLUMN_COUNT;
    size_t left = printer->options->columns;

    for (enum column column = 0; column < end; column++) {
        size_t for_names =
            column < COLUMN_OLD_COST ? MIN_NAME_COLUMNS : MIN_NAME_COLUMNS_BESIDE_COSTS;
        size_t width = strlen(headings[column]);

        vec_for_each(row, rows) {
            size_t needed = display_width(cell(printer, row, column).text);

            width = needed > width ? needed : width;
        }
        if (width + GAP + for_names > left)
            break;
        widths[column] = (int)width;
        left -= width + GAP;
    }
    if (widths[COLUMN_OLD_COST] && !widths[COLUMN_NEW_COST]) {
        left += (size_t)widths[COLUMN_OLD_COST] + GAP;
        widths[COLUMN_OLD_COST] = 0;
    }
    return left;
}

/* As many of the innermost frames as fit. */
static const char *fit_stack(struct diff_printer *printer, uint32_t node, size_t columns)
{
    const struct call_tree *tree = &printer->comparison->tree;
    const char *names[MAX_CALLERS];
    size_t count = 0;

    for (size_t used = display_width("… > "); node != NO_ID && count < MAX_CALLERS;
         node = tree->nodes.items[node].parent) {
        const char *name = call_tree_frame_of(tree, node)->name;

        used += display_width(fit_label(&printer->room, name, columns / 2)) + (count ? 3 : 0);
        if (count && used > columns)
            break;
        names[count++] = name;
    }
    printer->text.size = 0;
    buffer_append_text(&printer->text, node == NO_ID ? "" : "… > ");
    while (count-- > 0)
        buffer_printf(&printer->text, "%s%s", fit_label(&printer->room, names[count], columns / 2),
                      count ? " > " : "");
    return buffer_text(&printer->text);
}

static const char *style_of_change(const struct diff_printer *printer, const struct change *change)
{
    if (!change_is_significant(change))
        return styled(printer->options, STYLE_FAINT);
    return styled(printer->options, change->low > 0 ? STYLE_RED : STYLE_BLUE);
}

static void put_cell(const struct diff_printer *printer, const char *style, const char *text,
                     int width)
{
    if (width) {
        put_padded(printer->out, style, text, width);
        put_padded(printer->out, NULL, "", GAP);
    }
}

static void put_rows(struct diff_printer *printer, const difference_list *rows, enum family family)
{
    const struct comparison *comparison = printer->comparison;
    const char *bold = styled(printer->options, STYLE_BOLD);
    int widths[COLUMN_COUNT] = {0};
    size_t name_columns = measure_columns(printer, rows, family, widths);

    putc('\n', printer->out);
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        put_cell(printer, bold, headings[column], widths[column]);
    put_styled(printer->out, bold,
               family == FAMILY_STACKS    ? "stack"
               : family == FAMILY_CALLERS ? "with callees"
                                          : grouping_names[comparison->by]);
    putc('\n', printer->out);
    vec_for_each(row, rows) {
        for (enum column column = 0; column < COLUMN_COUNT; column++)
            put_cell(printer,
                     column == COLUMN_CHANGE   ? style_of_change(printer, &row->share)
                     : column == COLUMN_GROWTH ? style_of_change(printer, &row->cost)
                                               : NULL,
                     cell(printer, row, column).text, widths[column]);
        put_plain(printer->out,
                  family == FAMILY_STACKS
                      ? fit_stack(printer, row->id, name_columns)
                      : fit_name(&printer->room, comparison->tree.frames.items[row->id].name,
                                 name_columns));
        putc('\n', printer->out);
    }
}

static void put_text(struct diff_printer *printer, const char *label)
{
    put_wrapped(printer->out, styled(printer->options, STYLE_BOLD), label,
                buffer_text(&printer->text), printer->options->columns);
    printer->text.size = 0;
}

static void put_sides(struct diff_printer *printer)
{
    const struct comparison *comparison = printer->comparison;
    struct change total = comparison_total(comparison);

    buffer_append_text(&printer->text, comparison->event);
    put_text(printer, "event: ");
    describe_side(&printer->text, comparison, SIDE_OLD);
    put_text(printer, "old:   ");
    describe_side(&printer->text, comparison, SIDE_NEW);
    put_text(printer, "new:   ");
    buffer_printf(&printer->text, "%s%s", diff_total(&total).text,
                  change_is_significant(&total) ? "" : ", within the noise");
    put_text(printer, "total: ");
}

static size_t count_significant(const difference_list *list)
{
    size_t count = 0;

    while (count < list->count && change_is_significant(&list->items[count].share))
        count++;
    return count;
}

static void put_table(struct diff_printer *printer, difference_list rows, enum family family,
                      size_t limit)
{
    size_t count = rows.count;

    if (!count)
        return;
    if (printer->options->limit && count > limit)
        rows.count = limit;
    put_rows(printer, &rows, family);
    if (rows.count < count)
        fprintf(printer->out, "and %s more; --limit 0 lists all\n",
                text_count(count - rows.count).text);
}

static void put_tables(struct diff_printer *printer, difference_list functions,
                       difference_list callers, difference_list stacks)
{
    size_t changed = count_significant(&functions);

    put_table(printer, functions, FAMILY_FUNCTIONS, printer->options->limit);
    put_table(printer, callers, FAMILY_CALLERS, MAX_FURTHER_ROWS);
    put_table(printer, stacks, FAMILY_STACKS, MAX_FURTHER_ROWS);

    putc('\n', printer->out);
    printer->text.size = 0;
    buffer_printf(&printer->text,
                  "%s of %s own shares changed by more than the noise (*). Changes are in "
                  "percentage points; ~ is a cost within the noise. %s",
                  changed ? text_count(changed).text : "None", text_count(functions.count).text,
                  describe_intervals(printer->comparison));
    put_text(printer, "");
}

int write_diff_text(FILE *out, const struct comparison *comparison,
                    const struct output_options *options)
{
    struct diff_printer printer = {.out = out, .comparison = comparison, .options = options};
    difference_list functions = {0}, callers = {0}, stacks = {0};
    bool failed = comparison_differences(comparison, FAMILY_FUNCTIONS, &functions) ||
                  comparison_changed_callers(comparison, &callers) ||
                  comparison_differences(comparison, FAMILY_STACKS, &stacks);

    if (!failed) {
        put_sides(&printer);
        put_tables(&printer, functions, callers, stacks);
        put_warnings(out, &comparison->notices, options);
    }
    vec_free(&functions);
    vec_free(&callers);
    vec_free(&stacks);
    return (failed ? -ENOMEM : 0) | buffer_finish(&printer.text) | buffer_finish(&printer.room);
}
