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
    struct difference *by_node;
    double largest_step; /* among the significant ones */
};

static struct color color_of_step(double step, double largest_step)
{
    double depth = sqrt(fabs(step) / largest_step);

    return (struct color){step > 0 ? RED : BLUE, 85, PALEST - (PALEST - DEEPEST) * depth};
}

static struct color describe_node(const void *context, uint32_t node, struct buffer *details)
{
    const struct diff_painter *painter = context;
    const struct change *share = &painter->by_node[node].share,
                        *cost = &painter->by_node[node].cost;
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

static int draw(FILE *out, const struct diff_painter *painter, const double *widths,
                const double *old_shares)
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
        .widths = widths,
        .old_shares = old_shares,
        .title = buffer_text(&title),
        .subtitle = buffer_text(&subtitle),
        .footnote = buffer_text(&footnote),
        .whole = buffer_text(&subtitle),
        .notices = &comparison->notices,
        .legend = legend,
        .legend_count = ARRAY_COUNT(legend),
        .describe = describe_node,
        .context = painter,
    };
    int result = put_flame_graph(out, &graph);

    return result | buffer_finish(&title) | buffer_finish(&subtitle) | buffer_finish(&footnote);
}

int write_diff_svg(FILE *out, const struct comparison *comparison,
                   const struct output_options *options)
{
    size_t count = comparison->tree.nodes.count;
    struct diff_painter painter = {comparison, calloc(count, sizeof(struct difference)), 0};
    double *widths = calloc(count, sizeof(*widths));
    double *old_shares = calloc(count, sizeof(*old_shares));
    difference_list list = {0};
    int result = -ENOMEM;

    (void)options;
    if (painter.by_node && widths && old_shares &&
        !comparison_differences(comparison, FAMILY_SUBTREES, &list)) {
        vec_for_each(difference, &list) {
            const struct change *share = &difference->share;

            painter.by_node[difference->id] = *difference;
            widths[difference->id] = (share->before + share->after) / 2;
            old_shares[difference->id] = share->before;
            if (change_is_significant(share))
                painter.largest_step =
                    fmax(painter.largest_step, fabs(share->after - share->before));
        }
        result = draw(out, &painter, widths, old_shares);
    }
    vec_free(&list);
    free(painter.by_node);
    free(widths);
    free(old_shares);
    return result;
}
