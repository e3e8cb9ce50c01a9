/* A comparison for other programs: JSON, and folded stacks with two weights. */
#include <inttypes.h>

#include "profiler/output/diff/diff.h"
#include "profiler/output/escape.h"
#include "profiler/output/folded.h"

static struct tree_cost *stack_costs_a_run(const struct comparison *comparison, enum side side)
{
    const series_list *stacks = &comparison->families[FAMILY_STACKS];
    struct tree_cost *costs = calloc(stacks->count, sizeof(*costs));
    unsigned runs = comparison->runs[side].count;

    for (size_t node = 0; costs && node < stacks->count; node++) {
        const struct cost *sum = &stacks->items[node].sides[side].sum;

        costs[node].self.samples = sum->samples;
        costs[node].self.weight = sum->weight / runs + (2 * (sum->weight % runs) >= runs);
    }
    return costs;
}

int write_diff_folded(FILE *out, const struct comparison *comparison,
                      const struct output_options *options)
{
    struct tree_cost *before = stack_costs_a_run(comparison, SIDE_OLD);
    struct tree_cost *after = stack_costs_a_run(comparison, SIDE_NEW);
    int result =
        before && after ? put_folded_stacks(out, &comparison->tree, before, after) : -ENOMEM;

    (void)options;
    free(before);
    free(after);
    return result;
}

static void put_cost(FILE *out, const struct change *cost)
{
    fprintf(out, "\"old\": %.0f, \"new\": %.0f, \"cost_interval\": [%.0f, %.0f]", cost->before,
            cost->after, cost->low, cost->high);
}

static void put_difference(FILE *out, const struct difference *difference)
{
    const struct change *share = &difference->share;

    fprintf(out,
            ", \"old_share\": %.9g, \"new_share\": %.9g, \"interval\": [%.9g, %.9g], "
            "\"significant\": %s, ",
            share->before, share->after, share->low, share->high,
            change_is_significant(share) ? "true" : "false");
    put_cost(out, &difference->cost);
    putc('}', out);
}

static int put_frames(FILE *out, const struct call_tree *tree, uint32_t node)
{
    VEC(const char *) names = {0};
    int result = 0;

    for (; !result && node != NO_ID; node = tree->nodes.items[node].parent)
        result = vec_push(&names, call_tree_frame_of(tree, node)->name);
    while (names.count) {
        put_json_string(out, names.items[--names.count]);
        fputs(names.count ? ", " : "", out);
    }
    vec_free(&names);
    return result;
}

/* Stacks are many and long, so only those that changed are written. */
static int put_family(FILE *out, const struct comparison *comparison, enum family family)
{
    difference_list list = {0};
    int result = family == FAMILY_CALLERS ? comparison_changed_callers(comparison, &list)
                                          : comparison_differences(comparison, family, &list);

    vec_for_each(difference, &list) {
        if (result || (family == FAMILY_STACKS && !change_is_significant(&difference->share)))
            break;
        fputs(difference == list.items ? "\n  {" : ",\n  {", out);
        if (family == FAMILY_STACKS) {
            fputs("\"frames\": [", out);
            result = put_frames(out, &comparison->tree, difference->id);
            putc(']', out);
        } else {
            put_json_after(out, "\"name\": ", comparison->tree.frames.items[difference->id].name);
        }
        put_difference(out, difference);
    }
    vec_free(&list);
    return result;
}

int write_diff_json(FILE *out, const struct comparison *comparison,
                    const struct output_options *options)
{
    const struct runs *runs = comparison->runs;
    struct change total = comparison_total(comparison);

    (void)options;
    put_json_after(out, "{\"event\": ", comparison->event);
    put_json_after(out, ", \"unit\": ", comparison->unit);
    fprintf(out, ", \"runs\": [%u, %u], \"samples\": [%" PRIu64 ", %" PRIu64 "],\n \"total\": {",
            runs[SIDE_OLD].count, runs[SIDE_NEW].count, runs[SIDE_OLD].whole.sum.samples,
            runs[SIDE_NEW].whole.sum.samples);
    put_cost(out, &total);
    fputs("},\n \"warnings\": ", out);
    put_json_notices(out, &comparison->notices);
    fputs(",\n \"functions\": [", out);

    int result = put_family(out, comparison, FAMILY_FUNCTIONS);
    fputs("],\n \"with_callees\": [", out);
    if (!result)
        result = put_family(out, comparison, FAMILY_CALLERS);
    fputs("],\n \"stacks\": [", out);
    if (!result)
        result = put_family(out, comparison, FAMILY_STACKS);
    fputs("]}\n", out);
    return result;
}
