#include "profiler/analysis/comparison.h"

#include <math.h>

#include "internal/clock.h"
#include "profiler/model/text.h"

/* Risks are rounded down to a grid, so that each critical value is computed once. */
#define GRID_STEPS_PER_HALVING 4
#define GRID_SIZE (GRID_STEPS_PER_HALVING * 40)
/* A function is listed with its callees only if they cause at least this part of its change. */
#define NOTABLE_CALLEE_PART 0.05
/* A wait is timed, not sampled. It is given the noise that a 1000 Hz clock would have. */
#define PERIOD_OF_WAITS ((double)NS_PER_MS)
/* A recording that lost more of its samples than this seems cheaper than it was. */
#define TOLERABLE_LOSS 0.01
#define ROUNDING_PERCENT 1e-9

struct renaming {
    const char *from, *to; /* a root; NULL for none */
};

static void match_by_name(struct tree_frame *frame, void *context)
{
    const struct renaming *renaming = context;

    frame->module = frame->file = "";
    if (frame->role == ROLE_ROOT && renaming->from && strcmp(frame->name, renaming->from) == 0)
        frame->name = renaming->to;
}

static bool has_root(const struct call_tree *tree, const char *name)
{
    vec_for_each(frame, &tree->frames)
        if (frame->role == ROLE_ROOT && strcmp(frame->name, name) == 0)
            return true;
    return false;
}

static uint32_t busiest_root(const struct call_tree *tree, const struct tree_cost *by_node)
{
    uint32_t busiest = tree->first_root;

    for (uint32_t node = busiest; node != NO_ID; node = tree->nodes.items[node].next_sibling)
        if (by_node[node].total.weight > by_node[busiest].total.weight)
            busiest = node;
    return busiest;
}

/* A thread is named after its program, so app-v1 and app-v2 would share no stack. */
static struct renaming pair_threads(const struct comparison *comparison, const struct view *view,
                                    uint32_t busiest)
{
    const char *name = call_tree_frame_of(&view->tree, busiest)->name;

    if (!comparison->tree.nodes.count)
        return (struct renaming){0};

    const char *first_name = comparison->tree.frames.items[comparison->busiest_thread].name;
    if (has_root(&comparison->tree, name) || has_root(&view->tree, first_name))
        return (struct renaming){0};
    return (struct renaming){name, first_name};
}

static int add_series(series_list *list, enum side side, const struct tree_cost *costs,
                      size_t count, bool with_callees, const struct cost *whole)
{
    while (list->count < count)
        if (vec_push(list, (struct paired_series){0}))
            return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        series_add(&list->items[i].sides[side], with_callees ? &costs[i].total : &costs[i].self,
                   whole);
    return 0;
}

/* `costs` is indexed by the view's nodes, and `merged` maps those to the comparison's. */
static int add_costs(struct comparison *comparison, enum side side, const struct view *view,
                     const struct tree_cost *costs, const uint32_t *merged)
{
    const struct call_tree *tree = &comparison->tree;
    const struct cost *whole = &view->events.items[0].total;
    series_list *families = comparison->families;
    struct tree_cost *by_node = calloc(tree->nodes.count, sizeof(*by_node));

    if (!by_node)
        return -ENOMEM;
    for (size_t node = 0; node < view->tree.nodes.count; node++)
        cost_add(&by_node[merged[node]].self, &costs[node].self);
    call_tree_sum_nodes(tree, by_node);

    struct tree_cost *by_frame = call_tree_sum_frames(tree, by_node);
    bool failed =
        !by_frame ||
        add_series(&families[FAMILY_FUNCTIONS], side, by_frame, tree->frames.count, false, whole) ||
        add_series(&families[FAMILY_CALLERS], side, by_frame, tree->frames.count, true, whole) ||
        add_series(&families[FAMILY_STACKS], side, by_node, tree->nodes.count, false, whole) ||
        add_series(&families[FAMILY_SUBTREES], side, by_node, tree->nodes.count, true, whole);

    comparison->runs[side].count++;
    series_add(&comparison->runs[side].whole, whole, whole);
    free(by_node);
    free(by_frame);
    return failed ? -ENOMEM : 0;
}

static int add_stacks(struct comparison *comparison, enum side side, const struct view *view)
{
    struct tree_cost *costs = view_node_costs(view, &view->events.items[0]);
    bool is_first = !comparison->tree.nodes.count;

    if (!costs)
        return -ENOMEM;

    uint32_t busiest = busiest_root(&view->tree, costs);
    struct renaming renaming = pair_threads(comparison, view, busiest);
    uint32_t *merged = call_tree_merge(&comparison->tree, &view->tree, match_by_name, &renaming);
    int result = merged ? add_costs(comparison, side, view, costs, merged) : -ENOMEM;

    if (!result && is_first)
        comparison->busiest_thread = comparison->tree.nodes.items[merged[busiest]].frame;
    if (!result && renaming.from)
        result =
            notices_add_text(&comparison->notices, "the thread %s is compared as if it were %s",
                             renaming.from, renaming.to);
    free(merged);
    free(costs);
    return result;
}

static void add_cut_stacks(struct cost *sum, const struct view *view)
{
    vec_for_each(row, &view->events.items[0].rows) {
        struct cost cost = view_row_cost(view, row);

        if (view->profile->tallies.items[row->tally].key.end != STACK_WHOLE)
            cost_add(sum, &cost);
    }
}

static int add_run_notice(struct comparison *comparison, const char *label, const char *line)
{
    size_t i = 0;

    while (i < comparison->run_notices.count &&
           strcmp(comparison->run_notices.items[i].line, line) != 0)
        i++;
    if (i == comparison->run_notices.count &&
        vec_push(&comparison->run_notices, (struct run_notice){0}))
        return -ENOMEM;

    struct run_notice *notice = &comparison->run_notices.items[i];
    if (!notice->line)
        notice->line = strdup(line);
    buffer_printf(&notice->labels, "%s%s", notice->labels.size ? ", " : "", label);
    return notice->line && !notice->labels.failed ? 0 : -ENOMEM;
}

static int describe_run(struct comparison *comparison, const char *label, const struct view *view)
{
    const struct view_event *event = &view->events.items[0];
    bool user_only = view->catalog->events.items[event->source].user_only;

    if (!comparison->event) {
        comparison->event = strdup(event->name);
        comparison->unit = strdup(event->unit);
        comparison->user_only = user_only;
        comparison->by = view->options.by;
    }
    if (!comparison->event || !comparison->unit)
        return -ENOMEM;
    vec_for_each(notice, &view->notices.list)
        if (add_run_notice(comparison, label, notice->text))
            return -ENOMEM;
    if (user_only == comparison->user_only)
        return 0;
    return notices_add_text(&comparison->notices,
                            "only some of the recordings include kernel mode, which shifts every "
                            "share; record both sides as the same user");
}

static void find_cost_flaw(struct comparison *comparison, const char *label,
                           const struct view *view)
{
    const struct view_event *event = &view->events.items[0];
    double taken = (double)event->quality.recorded.samples + (double)event->lost;
    struct error *flaw = &comparison->cost_flaw;

    if (view->catalog->incomplete)
        error_describe(flaw, "%s is cut short or damaged; record it again", label);
    else if ((double)event->lost > TOLERABLE_LOSS * taken)
        error_describe(flaw, "%s lost %s of its samples; record it again at a lower rate", label,
                       text_percent((double)event->lost, taken).text);
    else if (view->catalog->events.items[event->source].user_only != comparison->user_only)
        error_describe(
            flaw,
            "only some of the recordings include kernel mode; record both sides as the same user");
}

int comparison_add(struct comparison *comparison, enum side side, const char *label,
                   const struct view *view, struct error *error)
{
    const struct view_event *event = &view->events.items[0];

    if (!event->total.weight)
        return error_set(error, ENODATA,
                         "%s has no samples of %s to compare; 'pmcprof report' on it says why",
                         label, event->name);
    if (describe_run(comparison, label, view) || add_stacks(comparison, side, view))
        return error_no_memory(error);
    find_cost_flaw(comparison, label, view);
    if (view_event_has_waits(view, event))
        comparison->runs[side].longest_period = PERIOD_OF_WAITS;
    add_cut_stacks(&comparison->without_callers[side], view);
    return 0;
}

/* Code without a symbol is named by its address, which moves from build to build. */
static double unmatched_nameless_share(const struct comparison *comparison, enum side side)
{
    const series_list *functions = &comparison->families[FAMILY_FUNCTIONS];
    double share = 0;

    for (size_t i = 0; i < functions->count; i++)
        if (!functions->items[i].sides[!side].sum.samples &&
            comparison->tree.frames.items[i].is_unnamed)
            share +=
                cost_share(&functions->items[i].sides[side].sum, &comparison->runs[side].whole.sum);
    return share;
}

int comparison_finish(struct comparison *comparison)
{
    const double notable_share = 0.1;
    double nameless = fmin(unmatched_nameless_share(comparison, SIDE_OLD),
                           unmatched_nameless_share(comparison, SIDE_NEW));

    vec_for_each(notice, &comparison->run_notices)
        if (notices_add_text(&comparison->notices, "%s: %s", buffer_text(&notice->labels),
                             notice->line))
            return -ENOMEM;
    if (nameless > notable_share &&
        notices_add_text(
            &comparison->notices,
            "at least %s of each side is code without symbols that the other lacks, and "
            "may only have moved; give unstripped copies with --debug-dir",
            text_percent(nameless, 1).text))
        return -ENOMEM;
    return call_tree_link(&comparison->tree);
}

void comparison_free(struct comparison *comparison)
{
    call_tree_free(&comparison->tree);
    for (size_t i = 0; i < FAMILY_COUNT; i++)
        vec_free(&comparison->families[i]);
    vec_for_each(notice, &comparison->run_notices) {
        free(notice->line);
        buffer_free(&notice->labels);
    }
    vec_free(&comparison->run_notices);
    notices_free(&comparison->notices);
    free(comparison->event);
    free(comparison->unit);
}

/* The member's share of both sides together; 0 for one that is not to be tested. */
static double prominence(const struct comparison *comparison, enum family family, size_t id)
{
    const struct series *sides = comparison->families[family].items[id].sides;
    const struct runs *runs = comparison->runs;

    if (family <= FAMILY_CALLERS && comparison->tree.frames.items[id].role != ROLE_CODE)
        return 0;
    /* A caller that one side lacks, such as a new wrapper, has a large total but adds no work. */
    if (family == FAMILY_CALLERS && (!sides[SIDE_OLD].sum.samples || !sides[SIDE_NEW].sum.samples))
        return 0;
    return ((double)sides[SIDE_OLD].sum.weight + (double)sides[SIDE_NEW].sum.weight) /
           ((double)runs[SIDE_OLD].whole.sum.weight + (double)runs[SIDE_NEW].whole.sum.weight);
}

static struct critical_values critical_on_grid(struct critical_values *grid, double risk,
                                               const struct runs *runs)
{
    size_t step = (size_t)fmin(GRID_SIZE - 1, ceil(-log2(risk) * GRID_STEPS_PER_HALVING));

    if (grid[step].sampling == 0)
        grid[step] = critical_values_for(exp2(-(double)step / GRID_STEPS_PER_HALVING), runs);
    return grid[step];
}

/* Any function may be among the callers that a stack lacks. */
static void allow_for_cut_stacks(const struct comparison *comparison, struct change *share)
{
    const struct cost *cut = comparison->without_callers;
    const struct runs *runs = comparison->runs;

    share->low = fmax(-1, share->low - cost_share(&cut[SIDE_OLD], &runs[SIDE_OLD].whole.sum));
    share->high = fmin(1, share->high + cost_share(&cut[SIDE_NEW], &runs[SIDE_NEW].whole.sum));
}

static int compare_differences(const void *left, const void *right)
{
    const struct difference *a = left, *b = right;
    int order = COMPARE(change_is_significant(&b->share), change_is_significant(&a->share));
    double a_step = a->share.after - a->share.before, b_step = b->share.after - b->share.before;

    /* When one share takes from another the two steps differ only by rounding: the rise leads. */
    if (!order)
        order = COMPARE(llround(1e9 * fabs(b_step)), llround(1e9 * fabs(a_step)));
    if (!order)
        order = COMPARE(b_step, a_step);
    return order ? order : COMPARE(a->id, b->id);
}

/*
 * The members' risks add up to COMPARISON_RISK. Half is shared out evenly and half by prominence,
 * so that a long tail of rare functions does not blunt the test of the hot ones.
 */
int comparison_differences(const struct comparison *comparison, enum family family,
                           difference_list *list)
{
    const series_list *members = &comparison->families[family];
    struct critical_values grid[GRID_SIZE] = {0};
    double total_prominence = 0;

    for (uint32_t id = 0; id < members->count; id++) {
        double share = prominence(comparison, family, id);

        total_prominence += share;
        if (share > 0 && vec_push(list, (struct difference){.id = id}))
            return -ENOMEM;
    }
    vec_for_each(difference, list) {
        const struct series *sides = members->items[difference->id].sides;
        double portion = (1 / (double)list->count +
                          prominence(comparison, family, difference->id) / total_prominence) /
                         2;
        struct critical_values critical =
            critical_on_grid(grid, COMPARISON_RISK * portion, comparison->runs);

        difference->share = change_in_share(sides, comparison->runs, critical);
        difference->cost = change_in_cost(sides, comparison->runs, critical);
        if (family == FAMILY_CALLERS)
            allow_for_cut_stacks(comparison, &difference->share);
    }
    vec_sort(list, compare_differences);
    return 0;
}

static double own_step(const struct comparison *comparison, uint32_t frame)
{
    const struct series *sides = comparison->families[FAMILY_FUNCTIONS].items[frame].sides;

    return cost_share(&sides[SIDE_NEW].sum, &comparison->runs[SIDE_NEW].whole.sum) -
           cost_share(&sides[SIDE_OLD].sum, &comparison->runs[SIDE_OLD].whole.sum);
}

int comparison_changed_callers(const struct comparison *comparison, difference_list *list)
{
    size_t kept = 0;

    if (comparison_differences(comparison, FAMILY_CALLERS, list))
        return -ENOMEM;
    vec_for_each(difference, list) {
        double step = difference->share.after - difference->share.before;

        if (change_is_significant(&difference->share) &&
            fabs(step - own_step(comparison, difference->id)) > NOTABLE_CALLEE_PART * fabs(step))
            list->items[kept++] = *difference;
    }
    list->count = kept;
    return 0;
}

static int compare_costs(const void *left, const void *right)
{
    const struct difference *a = left, *b = right;
    int order = COMPARE(change_is_significant(&b->cost), change_is_significant(&a->cost));

    if (!order)
        order = COMPARE(fabs(b->cost.after - b->cost.before), fabs(a->cost.after - a->cost.before));
    return order ? order : COMPARE(a->id, b->id);
}

int comparison_by_cost(const struct comparison *comparison, difference_list *list)
{
    if (comparison_differences(comparison, FAMILY_FUNCTIONS, list))
        return -ENOMEM;
    vec_sort(list, compare_costs);
    return 0;
}

struct change comparison_total(const struct comparison *comparison)
{
    const struct runs *runs = comparison->runs;
    struct series wholes[SIDE_COUNT] = {runs[SIDE_OLD].whole, runs[SIDE_NEW].whole};

    return change_in_cost(wholes, runs, critical_values_for(COMPARISON_RISK, runs));
}

enum slowdown comparison_slowdown(const struct comparison *comparison, double percent_allowed)
{
    struct change total = comparison_total(comparison);
    double allowed = total.before * (percent_allowed + ROUNDING_PERCENT) / 100;

    if (comparison->cost_flaw.message[0])
        return SLOWDOWN_UNKNOWABLE;
    if (total.low > 0 && total.after - total.before > allowed)
        return SLOWDOWN_FOUND;
    return total.high > allowed ? SLOWDOWN_NOT_SHOWN : SLOWDOWN_RULED_OUT;
}
