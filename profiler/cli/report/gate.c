#include "profiler/cli/report/gate.h"

#include "profiler/cli/common/cli.h"
#include "profiler/output/diff/diff.h"

#define ROUNDING_POINTS 1e-9
#define MAX_FUNCTIONS_NAMED 5
/* A function is named if it holds this part of the total's rise, or is the first. */
#define NOTABLE_PART 0.05

/* Names each that rose too far, and returns whether any did. */
static bool name_rises(const struct comparison *comparison, const difference_list *list,
                       const char *measure, double points)
{
    bool any_rose = false;

    vec_for_each(function, list) {
        const struct change *share = &function->share;

        if (share->low <= 0 || 100 * (share->after - share->before) <= points + ROUNDING_POINTS)
            continue;
        cli_note("%.200s rose from %s to %s%s, by more than --fail-above %g",
                 comparison->tree.frames.items[function->id].name,
                 text_percent(share->before, 1).text, text_percent(share->after, 1).text, measure,
                 points);
        any_rose = true;
    }
    return any_rose;
}

/* Only rises count, which halves each table's risk, so the two tables add up to COMPARISON_RISK. */
static int judge_shares(const struct comparison *comparison, double points)
{
    difference_list functions = {0}, callers = {0};
    int status = EXIT_TROUBLE;

    if (cli_have_memory(comparison_differences(comparison, FAMILY_FUNCTIONS, &functions) ||
                        comparison_changed_callers(comparison, &callers))) {
        bool any_rose = name_rises(comparison, &functions, "", points);

        any_rose |= name_rises(comparison, &callers, " with its callees", points);
        status = any_rose ? EXIT_REGRESSED : EXIT_SUCCESS;
    }
    vec_free(&functions);
    vec_free(&callers);
    return status;
}

static int compare_rises(const void *left, const void *right)
{
    const struct difference *a = left, *b = right;
    int order = COMPARE(b->cost.after - b->cost.before, a->cost.after - a->cost.before);

    return order ? order : COMPARE(a->id, b->id);
}

static bool name_who_paid(const struct comparison *comparison, double total_rise)
{
    difference_list list = {0};
    bool has_list = cli_have_memory(comparison_differences(comparison, FAMILY_FUNCTIONS, &list));

    vec_sort(&list, compare_rises);
    for (size_t i = 0; has_list && i < list.count && i < MAX_FUNCTIONS_NAMED; i++) {
        const struct change *cost = &list.items[i].cost;
        double rise = cost->after - cost->before;

        if (i && rise < NOTABLE_PART * total_rise)
            break;
        cli_note("  +%s in %.200s, from %s to %s%s", text_amount(rise, comparison->unit).text,
                 comparison->tree.frames.items[list.items[i].id].name,
                 text_amount(cost->before, comparison->unit).text,
                 text_amount(cost->after, comparison->unit).text,
                 change_is_significant(cost) ? "" : " (by itself, within the noise)");
    }
    vec_free(&list);
    return has_list;
}

static int judge_cost(const struct comparison *comparison, double percent)
{
    struct change total = comparison_total(comparison);

    switch (comparison_slowdown(comparison, percent)) {
    case SLOWDOWN_UNKNOWABLE:
        cli_error("--fail-slower cannot compare the costs: %s", comparison->cost_flaw.message);
        return EXIT_TROUBLE;
    case SLOWDOWN_FOUND:
        cli_note("%s rose from %s to %s, %s, by more than --fail-slower %g", comparison->event,
                 text_amount(total.before, comparison->unit).text,
                 text_amount(total.after, comparison->unit).text, diff_total(&total).text, percent);
        return name_who_paid(comparison, total.after - total.before) ? EXIT_REGRESSED
                                                                     : EXIT_TROUBLE;
    case SLOWDOWN_NOT_SHOWN:
        cli_note("--fail-slower %g passes, but the noise could hide a rise of up to %.1f%%; more "
                 "or longer runs narrow that",
                 percent, 100 * total.high / total.before);
        return EXIT_SUCCESS;
    default:
        return EXIT_SUCCESS;
    }
}

int gate_judge(const struct gate *gate, const struct comparison *comparison)
{
    int by_cost = gate->slower_percent < 0 ? 0 : judge_cost(comparison, gate->slower_percent);
    int by_shares = gate->above_points < 0 ? 0 : judge_shares(comparison, gate->above_points);

    return by_cost > by_shares ? by_cost : by_shares;
}

const char *gate_verdict(const struct gate *gate, const struct comparison *comparison, char *room,
                         size_t size)
{
    static const char *const openings[] = {
        [SLOWDOWN_RULED_OUT] = "Passed: the cost did not rise",
        [SLOWDOWN_NOT_SHOWN] = "Passed, but the noise could hide a rise",
        [SLOWDOWN_FOUND] = "Failed: the cost rose",
        [SLOWDOWN_UNKNOWABLE] = "Not judged: these recordings cannot show whether the cost rose",
    };

    if (gate->slower_percent < 0)
        return NULL;
    snprintf(room, size, "%s by more than %g%%.",
             openings[comparison_slowdown(comparison, gate->slower_percent)], gate->slower_percent);
    return room;
}
