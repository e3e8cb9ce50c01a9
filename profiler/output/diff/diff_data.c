/* A comparison for other programs: JSON, and folded stacks with two weights. */
#include <inttypes.h>

#include "profiler/analysis/full_stacks.h"
#include "profiler/output/diff/diff.h"
#include "profiler/output/escape.h"
#include "profiler/output/folded.h"

/* These return an array by node, for the caller to free; NULL when memory runs out. */

static uint64_t *own_weights_a_run(const struct comparison *comparison, enum side side)
{
    uint64_t *weights = calloc(comparison->tree.nodes.count + 1, sizeof(*weights));
    unsigned runs = comparison->runs[side].count;

    for (uint32_t node = 0; weights && node < comparison->tree.nodes.count; node++) {
        uint64_t sum = run_stacks_series(&comparison->stacks, node).sides[side].sum.weight;

        weights[node] = sum / runs + (2 * (sum % runs) >= runs);
    }
    return weights;
}

static bool *mark_sampled(const struct comparison *comparison)
{
    bool *is_sampled = calloc(comparison->tree.nodes.count + 1, sizeof(*is_sampled));

    for (size_t i = 0; is_sampled && i < comparison->stacks.entries.count; i++) {
        const struct stack_entry *entry = &comparison->stacks.entries.items[i];

        is_sampled[entry->node] |= entry->cost.samples > 0;
    }
    return is_sampled;
}

static bool *mark_changed(const struct comparison *comparison)
{
    difference_list list = {0};
    bool *has_changed = comparison_differences(comparison, FAMILY_STACKS, &list)
                            ? NULL
                            : calloc(comparison->tree.nodes.count + 1, sizeof(*has_changed));

    for (size_t i = 0; has_changed && i < list.count; i++)
        has_changed[list.items[i].id] = true;
    vec_free(&list);
    return has_changed;
}

static int check_marked(const struct comparison *comparison,
                        bool *(*mark)(const struct comparison *comparison), const char *format,
                        struct error *error)
{
    bool *is_written = mark(comparison);
    int result = is_written ? full_stacks_check_nodes(&comparison->tree, is_written, format, error)
                            : error_no_memory(error);

    free(is_written);
    return result;
}

int diff_check_limits(const struct comparison *comparison, diff_writer *write, struct error *error)
{
    if (write == write_diff_folded)
        return check_marked(comparison, mark_sampled, "folded", error);
    return write == write_diff_json ? check_marked(comparison, mark_changed, "json", error) : 0;
}

int write_diff_folded(FILE *out, const struct comparison *comparison,
                      const struct output_options *options)
{
    bool *is_sampled = mark_sampled(comparison);
    uint64_t *before = own_weights_a_run(comparison, SIDE_OLD);
    uint64_t *after = own_weights_a_run(comparison, SIDE_NEW);
    int result = is_sampled && before && after
                     ? put_folded_stacks(out, &comparison->tree,
                                         &(struct folded_weights){is_sampled, before, after})
                     : -ENOMEM;

    (void)options;
    free(is_sampled);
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

static int put_family(FILE *out, const struct comparison *comparison, enum family family)
{
    difference_list list = {0};
    int result = family == FAMILY_CALLERS ? comparison_changed_callers(comparison, &list)
                                          : comparison_differences(comparison, family, &list);

    vec_for_each(difference, &list) {
        if (result)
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
