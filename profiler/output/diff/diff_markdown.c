/*
 * A comparison for a pull request, in GitHub's Markdown. Every name stands in a code span or a code
 * block, where it can make no link, tag or @mention.
 */
#include "profiler/output/diff/diff.h"
#include "profiler/output/escape.h"
#include "profiler/output/terminal.h"

#define NAME_COLUMNS 80
#define WARNING_COLUMNS 100

struct markdown {
    FILE *out;
    const struct comparison *comparison;
    size_t limit;
    struct buffer room;
};

static void put_backticks(FILE *out, size_t count)
{
    while (count--)
        putc('`', out);
}

/* A span ends at a run of backticks as long as its opening. A table cell ends at a bare '|'. */
static void put_code(struct markdown *page, const char *name, bool in_table)
{
    const char *text = fit_name(&page->room, name, NAME_COLUMNS);
    size_t fence = 1;

    for (const char *at = text; *at; at++)
        if (strspn(at, "`") >= fence)
            fence = strspn(at, "`") + 1;

    const char *padding = fence > 1 || !*text ? " " : "";
    put_backticks(page->out, fence);
    fputs(padding, page->out);
    for (; *text; text++) {
        if (*text == '|' && in_table)
            putc('\\', page->out);
        putc(*text, page->out);
    }
    fputs(padding, page->out);
    put_backticks(page->out, fence);
}

static struct figure amount(const struct markdown *page, double weight)
{
    return text_amount(weight, text_unit_in_cells(page->comparison->unit));
}

static void put_totals(struct markdown *page, const char *verdict)
{
    const struct comparison *comparison = page->comparison;
    struct change total = comparison_total(comparison);

    fputs("### ", page->out);
    put_code(page, comparison->event, false);
    fprintf(page->out, ": %s%s\n\n", diff_total(&total).text,
            change_is_significant(&total) ? "" : ", within the noise");
    if (verdict)
        fprintf(page->out, "**%s**\n\n", verdict);
    fputs("| | Cost of a run | Runs | Samples |\n|---|--:|--:|--:|\n", page->out);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        fprintf(page->out, "| %s | %s | %u | %s |\n", side == SIDE_OLD ? "Old" : "New",
                amount(page, side == SIDE_OLD ? total.before : total.after).text,
                comparison->runs[side].count,
                text_count(comparison->runs[side].whole.sum.samples).text);
}

static void put_row(struct markdown *page, const struct difference *row)
{
    const struct change *cost = &row->cost, *share = &row->share;
    const char *cost_style = change_is_significant(cost) ? "**" : "";
    const char *share_style = change_is_significant(share) ? "**" : "";

    fputs("| ", page->out);
    put_code(page, page->comparison->tree.frames.items[row->id].name, true);
    fprintf(page->out, " | %s | %s | %s%s%s%s | %s | %s%s → %s%s |\n",
            amount(page, cost->before).text, amount(page, cost->after).text, cost_style,
            cost->after > cost->before ? "+" : "", amount(page, cost->after - cost->before).text,
            cost_style, *cost_style ? diff_growth(cost).text : "noise", share_style,
            text_percent(share->before, 1).text, text_percent(share->after, 1).text, share_style);
}

static void put_table(struct markdown *page, const char *title, const difference_list *rows)
{
    size_t count = page->limit && rows->count > page->limit ? page->limit : rows->count;

    if (!count)
        return;
    fprintf(page->out,
            "\n| %s | Old | New | Change | Relative | Share |\n|---|--:|--:|--:|--:|--:|\n", title);
    for (size_t i = 0; i < count; i++)
        put_row(page, &rows->items[i]);
    if (count < rows->count)
        fprintf(page->out, "| and %s more | | | | | |\n", text_count(rows->count - count).text);
}

static void put_notes(struct markdown *page)
{
    const struct notices *notices = &page->comparison->notices;

    fprintf(page->out, "\nChanges in bold are more than the noise. %s\n",
            describe_intervals(page->comparison));
    fputs(notices->list.count ? "\nWarnings:\n" : "", page->out);
    vec_for_each(notice, &notices->list) {
        for (const char *rest = notice->text; *rest;) {
            fputs("\n    ", page->out);
            put_plain(page->out, next_line(&page->room, &rest, WARNING_COLUMNS));
        }
        putc('\n', page->out);
    }
}

int write_diff_markdown(FILE *out, const struct comparison *comparison,
                        const struct output_options *options)
{
    struct markdown page = {.out = out, .comparison = comparison, .limit = options->limit};
    difference_list functions = {0}, callers = {0};
    bool failed = comparison_by_cost(comparison, &functions) ||
                  comparison_changed_callers(comparison, &callers);

    if (!failed) {
        put_totals(&page, options->verdict);
        put_table(&page, "Own cost", &functions);
        put_table(&page, "With callees", &callers);
        put_notes(&page);
    }
    vec_free(&functions);
    vec_free(&callers);
    return buffer_finish(&page.room) || failed ? -ENOMEM : 0;
}
