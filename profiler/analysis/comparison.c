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

/* NO_ID when memory runs out. */
static uint32_t busiest_root(const struct node_costs *costs)
{
    uint64_t *weights = node_costs_total_weights(costs);
    uint32_t busiest = weights ? costs->tree->first_root : NO_ID;

    for (uint32_t node = busiest; node != NO_ID; node = costs->tree->nodes.items[node].next_sibling)
        if (weights[node] > weights[busiest])
            busiest = node;
    free(weights);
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

static uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

static int add_modules(struct comparison *comparison, enum side side, const struct catalog *catalog)
{
    vec_for_each(module, &catalog->modules) {
        uint64_t name = hash_text(catalog_text(catalog, module->name));
        uint64_t build = module->build_id ? hash_text(catalog_text(catalog, module->build_id))
                                          : module->code_checksum;
        uint32_t id = id_map_get(&comparison->module_by_name, name);

        if (id == NO_ID) {
            id = (uint32_t)comparison->modules.count;
            if (vec_push(&comparison->modules, (struct compared_module){.build = build}) ||
                id_map_put(&comparison->module_by_name, name, id))
                return -ENOMEM;
        }
        comparison->modules.items[id].builds_differ |= build != comparison->modules.items[id].build;
        comparison->modules.items[id].is_in[side] = true;
    }
    return 0;
}

/* The comparison's own frames have no module. `merged` has its node for each of the view's. */
static int place_unnamed_code(struct comparison *comparison, const struct view *view,
                              const uint32_t *merged)
{
    for (uint32_t node = 0; node < view->tree.nodes.count; node++) {
        const struct tree_frame *frame = call_tree_frame_of(&view->tree, node);
        uint32_t id = comparison->tree.nodes.items[merged[node]].frame;

        if (frame->is_unnamed && id_map_get(&comparison->module_by_frame, id) == NO_ID &&
            id_map_put(&comparison->module_by_frame, id,
                       id_map_get(&comparison->module_by_name, hash_text(frame->module))))
            return -ENOMEM;
    }
    return 0;
}

static int add_stacks(struct comparison *comparison, enum side side, const struct view *view)
{
    const struct view_event *event = &view->events.items[0];
    struct node_costs costs = view_node_costs(view, event);
    bool is_first = !comparison->tree.nodes.count;
    uint32_t busiest = busiest_root(&costs);

    if (busiest == NO_ID)
        return -ENOMEM;

    struct renaming renaming = pair_threads(comparison, view, busiest);
    uint32_t *merged = call_tree_merge(&comparison->tree, &view->tree, match_by_name, &renaming);
    int result = merged
                     ? run_stacks_add(&comparison->stacks, side, &costs, &comparison->tree, merged)
                     : -ENOMEM;

    comparison->runs[side].count++;
    series_add(&comparison->runs[side].whole, &event->total, &event->total);
    if (!result)
        result = place_unnamed_code(comparison, view, merged);
    if (!result && is_first)
        comparison->busiest_thread = comparison->tree.nodes.items[merged[busiest]].frame;
    if (!result && renaming.from)
        result =
            notices_add_text(&comparison->notices, "the thread %s is compared as if it were %s",
                             renaming.from, renaming.to);
    free(merged);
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
    if (event->total.weight > VIEW_MAX_WEIGHT - comparison->runs[side].whole.sum.weight)
        return error_set(error, E2BIG,
                         "with %s, one side's weights add up past the limit of 2^63 - 1; compare "
                         "fewer recordings",
                         label);
    if (describe_run(comparison, label, view) || add_modules(comparison, side, view->catalog) ||
        add_stacks(comparison, side, view))
        return error_no_memory(error);
    find_cost_flaw(comparison, label, view);
    if (view_event_has_waits(view, event))
        comparison->runs[side].longest_period = PERIOD_OF_WAITS;
    add_cut_stacks(&comparison->without_callers[side], view);
    return 0;
}

/* Code without a symbol is named by its address, which moves from build to build. */
static bool may_have_moved(const struct comparison *comparison, uint32_t frame)
{
    uint32_t id = id_map_get(&comparison->module_by_frame, frame);

    if (id == NO_ID)
        return comparison->tree.frames.items[frame].is_unnamed;

    const struct compared_module *module = &comparison->modules.items[id];
    return !module->build || module->builds_differ || !module->is_in[SIDE_OLD] ||
           !module->is_in[SIDE_NEW];
}

static double unmatched_nameless_share(const struct comparison *comparison, enum side side)
{
    const struct paired_series *functions = comparison->own;
    double share = 0;

    for (uint32_t i = 0; i < comparison->tree.frames.count; i++)
        if (!functions[i].sides[!side].sum.samples && may_have_moved(comparison, i))
            share += cost_share(&functions[i].sides[side].sum, &comparison->runs[side].whole.sum);
    return share;
}

/* Only a linked tree knows its recursion, so this waits until every run is in it. */
static int sum_functions(struct comparison *comparison)
{
    size_t count = comparison->tree.frames.count;

    comparison->own = calloc(count + 1, sizeof(*comparison->own));
    comparison->with_callees = calloc(count + 1, sizeof(*comparison->with_callees));
    if (!comparison->own || !comparison->with_callees)
        return -ENOMEM;
    vec_for_each(run, &comparison->stacks.runs) {
        struct node_costs costs = run_stacks_costs(&comparison->stacks, run, &comparison->tree);
        struct tree_cost *by_frame = node_costs_by_frame(&costs);

        if (!by_frame)
            return -ENOMEM;
        for (size_t i = 0; i < count; i++) {
            series_add(&comparison->own[i].sides[run->side], &by_frame[i].self, &run->whole);
            series_add(&comparison->with_callees[i].sides[run->side], &by_frame[i].total,
                       &run->whole);
        }
        free(by_frame);
    }
    return 0;
}

int comparison_finish(struct comparison *comparison)
{
    if (call_tree_link(&comparison->tree) || sum_functions(comparison))
        return -ENOMEM;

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
    return 0;
}

void comparison_free(struct comparison *comparison)
{
    call_tree_free(&comparison->tree);
    run_stacks_free(&comparison->stacks);
    free(comparison->own);
    free(comparison->with_callees);
    vec_free(&comparison->modules);
    id_map_free(&comparison->module_by_name);
    id_map_free(&comparison->module_by_frame);
    vec_for_each(notice, &comparison->run_notices) {
        free(notice->line);
        buffer_free(&notice->labels);
    }
    vec_free(&comparison->run_notices);
    notices_free(&comparison->notices);
    free(comparison->event);
    free(comparison->unit);
}

static struct paired_series series_of(const struct comparison *comparison, enum family family,
                                      uint32_t id)
{
    if (family == FAMILY_STACKS)
        return run_stacks_series(&comparison->stacks, id);
    return family == FAMILY_CALLERS ? comparison->with_callees[id] : comparison->own[id];
}

static double share_of_both(const struct runs *runs, uint64_t old_weight, uint64_t new_weight)
{
    return ((double)old_weight + (double)new_weight) /
           ((double)runs[SIDE_OLD].whole.sum.weight + (double)runs[SIDE_NEW].whole.sum.weight);
}

/* The member's share of both sides together; 0 for one that is not to be tested. */
static double prominence(const struct comparison *comparison, enum family family, uint32_t id,
                         const struct series *sides)
{
    if (family != FAMILY_STACKS && comparison->tree.frames.items[id].role != ROLE_CODE)
        return 0;
    /* A caller that one side lacks, such as a new wrapper, has a large total but adds no work. */
    if (family == FAMILY_CALLERS && (!sides[SIDE_OLD].sum.samples || !sides[SIDE_NEW].sum.samples))
        return 0;
    return share_of_both(comparison->runs, sides[SIDE_OLD].sum.weight, sides[SIDE_NEW].sum.weight);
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
 * The risks of a family's members add up to COMPARISON_RISK. Half is shared out evenly and half by
 * prominence, so that a long tail of rare functions does not blunt the test of the hot ones.
 */
struct risk_sharing {
    size_t members;
    double total_prominence;
    struct critical_values grid[GRID_SIZE];
};

static void count_member(struct risk_sharing *sharing, double prominence)
{
    sharing->members += prominence > 0;
    sharing->total_prominence += prominence;
}

static struct difference judge_member(struct risk_sharing *sharing, const struct runs *runs,
                                      uint32_t id, const struct series *sides)
{
    double share = share_of_both(runs, sides[SIDE_OLD].sum.weight, sides[SIDE_NEW].sum.weight);
    double portion = (1 / (double)sharing->members + share / sharing->total_prominence) / 2;
    struct critical_values critical =
        critical_on_grid(sharing->grid, COMPARISON_RISK * portion, runs);

    return (struct difference){id, change_in_share(sides, runs, critical),
                               change_in_cost(sides, runs, critical)};
}

int comparison_differences(const struct comparison *comparison, enum family family,
                           difference_list *list)
{
    const struct call_tree *tree = &comparison->tree;
    size_t count = family == FAMILY_STACKS ? tree->nodes.count : tree->frames.count;
    struct risk_sharing sharing = {0};

    for (uint32_t id = 0; id < count; id++) {
        struct paired_series series = series_of(comparison, family, id);

        count_member(&sharing, prominence(comparison, family, id, series.sides));
    }
    for (uint32_t id = 0; id < count; id++) {
        struct paired_series series = series_of(comparison, family, id);

        if (prominence(comparison, family, id, series.sides) <= 0)
            continue;

        struct difference difference = judge_member(&sharing, comparison->runs, id, series.sides);
        if (family == FAMILY_CALLERS)
            allow_for_cut_stacks(comparison, &difference.share);
        if ((family != FAMILY_STACKS || change_is_significant(&difference.share)) &&
            vec_push(list, difference))
            return -ENOMEM;
    }
    vec_sort(list, compare_differences);
    return 0;
}

struct subtree_sums {
    const difference_list *chosen;
    struct paired_series *series; /* beside those */
    const struct compared_run *run;
};

static int compare_ids(const void *id, const void *difference)
{
    return COMPARE(*(const uint32_t *)id, ((const struct difference *)difference)->id);
}

static void add_subtree(void *context, uint32_t node, const struct tree_cost *cost)
{
    const struct subtree_sums *sums = context;
    const struct difference *found =
        bsearch(&node, sums->chosen->items, sums->chosen->count, sizeof(*found), compare_ids);

    if (found)
        series_add(&sums->series[found - sums->chosen->items].sides[sums->run->side], &cost->total,
                   &sums->run->whole);
}

int comparison_judge_subtrees(const struct comparison *comparison,
                              uint64_t *const weights[SIDE_COUNT], difference_list *list)
{
    if (!list->count)
        return 0;

    struct subtree_sums sums = {list, calloc(list->count, sizeof(struct paired_series)), NULL};
    struct risk_sharing sharing = {0};
    int result = sums.series ? 0 : -ENOMEM;

    for (size_t i = 0; !result && i < comparison->stacks.runs.count; i++) {
        sums.run = &comparison->stacks.runs.items[i];

        struct node_costs costs =
            run_stacks_costs(&comparison->stacks, sums.run, &comparison->tree);
        result = node_costs_walk(&costs, add_subtree, &sums);
    }
    for (size_t node = 0; node < comparison->tree.nodes.count; node++)
        count_member(&sharing, share_of_both(comparison->runs, weights[SIDE_OLD][node],
                                             weights[SIDE_NEW][node]));
    for (size_t i = 0; !result && i < list->count; i++)
        list->items[i] =
            judge_member(&sharing, comparison->runs, list->items[i].id, sums.series[i].sides);
    free(sums.series);
    return result;
}

static double own_step(const struct comparison *comparison, uint32_t frame)
{
    const struct series *sides = comparison->own[frame].sides;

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
