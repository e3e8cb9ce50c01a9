/*
 * The red and blue flame graph. A box is as wide as the mean of its two shares, so that code which
 * went away is as plain to see as code which came.
 */
#include <math.h>

#include "profiler/output/diff/diff.h"
#include "profiler/output/flame_graph.h"

#define RED 4
#define BLUE 214
#define PALEST 84
#define DEEPEST 62

static const struct color unchanged = {220, 10, 90};

struct diff_painter {
    const struct comparison *comparison;
    uint64_t *weights[SIDE_COUNT]; /* by node, with callees */
    struct flame_layout layout;
    difference_list differences; /* by box */
    double largest_step;         /* among the significant ones */
};

static struct color color_of_step(double step, double largest_step)
{
    double depth = sqrt(fabs(step) / largest_step);

    return (struct color){step > 0 ? RED : BLUE, 85, PALEST - (PALEST - DEEPEST) * depth};
}

static struct color describe_box(const void *context, size_t box, struct buffer *details)
{
    const struct diff_painter *painter = context;
    const struct change *share = &painter->differences.items[box].share,
                        *cost = &painter->differences.items[box].cost;
    bool is_significant = change_is_significant(share);

    buffer_printf(details, "%s → %s: %s points (%s)%s; %s → %s",
                  text_percent(share->before, 1).text, text_percent(share->after, 1).text,
                  diff_points(share->after - share->before).text, diff_interval(share).text,
                  is_significant ? "" : ", within the noise",
                  text_amount(cost->before, painter->comparison->unit).text,
                  text_amount(cost->after, painter->comparison->unit).text);
    return is_significant ? color_of_step(share->after - share->before, painter->largest_step)
                          : unchanged;
}

static int draw(FILE *out, const struct diff_painter *painter, const double *old_shares)
{
    const struct comparison *comparison = painter->comparison;
    const struct legend_entry legend[] = {
        {"share rose", color_of_step(1, 1)},
        {"share fell", color_of_step(-1, 1)},
        {"within the noise", unchanged},
    };
    struct buffer title = {0}, subtitle = {0}, footnote = {0};

    buffer_printf(&title, "Change in %s", comparison->event);
    buffer_append_text(&subtitle, "old: ");
    describe_side(&subtitle, comparison, SIDE_OLD);
    buffer_append_text(&subtitle, "; new: ");
    describe_side(&subtitle, comparison, SIDE_NEW);
    buffer_printf(&footnote, "A box is as wide as the mean of its old and new shares. %s",
                  describe_intervals(comparison));

    struct flame_graph graph = {
        .tree = &comparison->tree,
        .layout = &painter->layout,
        .old_shares = old_shares,
        .title = buffer_text(&title),
        .subtitle = buffer_text(&subtitle),
        .footnote = buffer_text(&footnote),
        .whole = buffer_text(&subtitle),
        .notices = &comparison->notices,
        .legend = legend,
        .legend_count = ARRAY_COUNT(legend),
        .describe = describe_box,
        .context = painter,
    };
    int result = put_flame_graph(out, &graph);

    return result | buffer_finish(&title) | buffer_finish(&subtitle) | buffer_finish(&footnote);
}

static double share_of(const struct diff_painter *painter, enum side side, uint32_t node)
{
    return cost_share(&(struct cost){.weight = painter->weights[side][node]},
                      &painter->comparison->runs[side].whole.sum);
}

static double width_of(const void *painter, uint32_t node)
{
    return (share_of(painter, SIDE_OLD, node) + share_of(painter, SIDE_NEW, node)) / 2;
}

static int judge_boxes(struct diff_painter *painter)
{
    const struct comparison *comparison = painter->comparison;

    for (enum side side = 0; side < SIDE_COUNT; side++) {
        painter->weights[side] =
            run_stacks_total_weights(&comparison->stacks, side, &comparison->tree);
        if (!painter->weights[side])
            return -ENOMEM;
    }
    if (flame_lay_out(&painter->layout, &comparison->tree, width_of, painter))
        return -ENOMEM;
    vec_for_each(box, &painter->layout.boxes)
        if (vec_push(&painter->differences, (struct difference){.id = box->node}))
            return -ENOMEM;
    return comparison_judge_subtrees(comparison, painter->weights, &painter->differences);
}

int write_diff_svg(FILE *out, const struct comparison *comparison,
                   const struct output_options *options)
{
    struct diff_painter painter = {.comparison = comparison};
    double *old_shares =
        judge_boxes(&painter) ? NULL : calloc(painter.differences.count + 1, sizeof(*old_shares));

    (void)options;
    for (size_t box = 0; old_shares && box < painter.differences.count; box++) {
        const struct change *share = &painter.differences.items[box].share;

        old_shares[box] = share->before;
        if (change_is_significant(share))
            painter.largest_step = fmax(painter.largest_step, fabs(share->after - share->before));
    }

    int result = old_shares ? draw(out, &painter, old_shares) : -ENOMEM;
    for (enum side side = 0; side < SIDE_COUNT; side++)
        free(painter.weights[side]);
    vec_free(&painter.layout.boxes);
    vec_free(&painter.differences);
    free(old_shares);
    return result;
}
