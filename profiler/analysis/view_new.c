/* Builds a view, and says why when filters leave it empty. */
#include "profiler/analysis/module_advice.h"
#include "profiler/analysis/view_parts.h"
#include "profiler/model/text.h"

static void complete_event(const struct view *view, struct view_event *event)
{
    const struct event_info *source = &view->catalog->events.items[event->source];

    event->quality.recorded = profile_offered(view->profile, event->source);
    event->coverage = sample_quality_coverage(&event->quality, source);
    event->lost = source->totals.lost;
    if (event->off_cpu == NO_ID)
        return;

    struct cost waits = profile_offered(view->profile, event->off_cpu);
    cost_add(&event->quality.recorded, &waits);
    event->lost += view->catalog->events.items[event->off_cpu].totals.lost;
}

static bool shows_alone(const struct view *view, uint32_t source)
{
    vec_for_each(event, &view->events)
        if (event->source == source && event->off_cpu == NO_ID)
            return true;
    return false;
}

/* wall-clock adds two events, each with its own losses and coverage, so each gets its notices. */
static int explain_source(struct view *view, const struct view_event *event, uint32_t source)
{
    struct sample_quality quality = {0};
    int result = 0;

    if (shows_alone(view, source))
        return 0;
    vec_for_each(row, &event->rows) {
        const struct tally *tally = &view->profile->tallies.items[row->tally];
        struct sample sample = tally_sample(tally);

        if (!result && sample.event == source)
            result = sample_quality_add(&quality, view->catalog, &sample, &tally->cost);
    }
    quality.recorded = profile_offered(view->profile, source);
    if (!result)
        result = sample_quality_explain(&quality, view->catalog, source, &view->notices);
    sample_quality_free(&quality);
    return result;
}

static int explain_event(struct view *view, const struct view_event *event)
{
    if (event->off_cpu == NO_ID)
        return sample_quality_explain(&event->quality, view->catalog, event->source,
                                      &view->notices);
    return explain_source(view, event, event->source) ? -ENOMEM
                                                      : explain_source(view, event, event->off_cpu);
}

static int explain_unnamed_modules(struct view *view, const struct view_event *event)
{
    const struct catalog *catalog = view->catalog;
    const double share_worth_a_notice = 0.1;
    double *unnamed = calloc(catalog->modules.count + 1, sizeof(*unnamed));
    int result = unnamed ? 0 : -ENOMEM;

    for (size_t i = 0; !result && i < event->rows.count; i++) {
        const struct view_row *row = &event->rows.items[i];
        uint32_t stack = view->profile->tallies.items[row->tally].key.stack;
        const struct location *at =
            &catalog->locations.items[catalog->stacks.items[stack].location];

        if (catalog_is_unnamed(catalog, at) &&
            !frame_is_hidden(&view->hidden, &(struct source_frame){.function = at->function}))
            unnamed[at->module] += (double)view_row_cost(view, row).weight;
    }
    for (uint32_t id = 0; !result && id < catalog->modules.count; id++) {
        const struct module_info *module = &catalog->modules.items[id];

        if (unnamed[id] > share_worth_a_notice * (double)event->total.weight)
            result = advise_on_unnamed_code(catalog, module, &view->notices);
    }
    free(unnamed);
    return result;
}

/* Filters, or counting samples, can leave a sound view of periods that are too large to add. */
static int explain_saturation(struct view *view, const struct view_event *event)
{
    if (event->quality.recorded.weight < UINT64_MAX)
        return 0;
    return notices_add_text(&view->notices,
                            "the periods of %s add up past 2^64, so its coverage and the figures "
                            "for the whole recording are too low",
                            event->name);
}

static int explain_latency(struct view *view, const struct view_event *event)
{
    if (!view->options.by_latency || event->off_cpu == NO_ID)
        return 0;
    return notices_add_text(
        &view->notices,
        "--weight latency divides only the running time of " WALL_CLOCK_EVENT
        ", so its waits weigh too much; for what ran alone, see %s",
        catalog_text(view->catalog, view->catalog->events.items[event->source].name));
}

static bool has_lines(const struct call_tree *tree)
{
    vec_for_each(frame, &tree->frames)
        if (frame->line)
            return true;
    return false;
}

static int gather_notices(struct view *view)
{
    vec_for_each(notice, &view->catalog->notices.list)
        if (notice->topic != TOPIC_MACHINE && notice->topic != TOPIC_MINOR &&
            notices_add_worded(&view->notices, notice))
            return -ENOMEM;
    vec_for_each(event, &view->events) {
        complete_event(view, event);
        if (explain_event(view, event) || explain_unnamed_modules(view, event) ||
            explain_saturation(view, event) || explain_latency(view, event))
            return -ENOMEM;
    }
    if (view->options.by == BY_LINE && view->tree.nodes.count && !has_lines(&view->tree))
        return notices_add_text(&view->notices,
                                "the recording has no source lines, so this is by function; build "
                                "with -g, or give the debug files with --debug-dir");
    return 0;
}

static int check_depths(const struct catalog *catalog, struct error *error)
{
    uint32_t *depths = calloc(catalog->stacks.count + 1, sizeof(*depths));
    int result = depths ? 0 : error_no_memory(error);

    for (size_t i = 0; !result && i < catalog->stacks.count; i++) {
        const struct stack_node *node = &catalog->stacks.items[i];
        uint32_t frames = catalog->locations.items[node->location].source_frame_count;

        depths[i] = (node->parent == NO_ID ? 0 : depths[node->parent]) + (frames ? frames : 1);
        if (depths[i] > VIEW_MAX_FRAMES)
            result = error_set(error, E2BIG,
                               "with its inlined calls, a stack is past the limit of %d frames; "
                               "report with --no-inline",
                               VIEW_MAX_FRAMES);
    }
    free(depths);
    return result;
}

static int check_weights(const struct view *view, struct error *error)
{
    vec_for_each(event, &view->events)
        if (event->total.weight > VIEW_MAX_WEIGHT || event->idle.weight > VIEW_MAX_WEIGHT)
            return error_set(error, E2BIG,
                             "the weights of %s add up past the limit of 2^63 - 1; count samples "
                             "with 'pmcprof report --weight samples'",
                             event->name);
    return 0;
}

static int explain_unmatched_ignore(struct view *view, const struct stack_verdicts *verdicts)
{
    const struct stack_filter *filter = view->options.stack_filter;
    struct buffer text = {0};

    if (!filter || !filter->ignore.source || !view->tree.nodes.count ||
        stack_verdicts_ignore_any(verdicts, view->catalog))
        return 0;
    buffer_printf(&text, "no function matches --ignore '%s', so it drops nothing; the hottest are ",
                  filter->ignore.source);
    view_list_hottest(view, &text);
    return notices_take_text(&view->notices, &text);
}

static int explain_hiding(struct view *view)
{
    const struct stack_filter *filter = view->options.stack_filter;
    const struct view_event *event = view->events.items;
    struct cost bare = {0};

    if (!view->hidden.by_function)
        return 0;
    if (filter->hide.source && !view->hidden.has_matched &&
        notices_add_text(&view->notices, "no function matches --hide '%s', so it hides nothing",
                         filter->hide.source))
        return -ENOMEM;
    vec_for_each(row, &event->rows) {
        struct cost cost = view_row_cost(view, row);

        if (view_row_is_hidden(view, row))
            cost_add(&bare, &cost);
    }
    if (!filter->own_code || cost_share(&bare, &event->total) <= 0.5)
        return 0;
    return notices_add_text(
        &view->notices,
        "%s of %s has no frame of your own code, and shows as " MARKER_HIDDEN
        ", as a runtime's own threads do; if your code is installed as a library or a package, "
        "use --hide instead",
        text_percent(cost_share(&bare, &event->total), 1).text, event->name);
}

/* Leaves a view to free even when it fails. */
static int build_view(const struct profile *profile, const struct view_options *options,
                      struct view **built, struct error *error)
{
    struct view *view = *built = calloc(1, sizeof(*view));
    struct stack_verdicts verdicts;

    if (!view || stack_verdicts_init(&verdicts, options->stack_filter, profile->catalog,
                                     !options->no_inline))
        return error_no_memory(error);
    *view = (struct view){.profile = profile, .catalog = profile->catalog, .options = *options};

    int result = options->no_inline ? 0 : check_depths(view->catalog, error);
    if (!result && hidden_frames_init(&view->hidden, options->stack_filter, view->catalog))
        result = error_no_memory(error);
    if (!result)
        result = view_choose_events(view, &verdicts, error);
    if (!result)
        result = view_add_rows(view, &verdicts, error);
    if (!result)
        result = check_weights(view, error);
    if (!result &&
        (gather_notices(view) || explain_unmatched_ignore(view, &verdicts) || explain_hiding(view)))
        result = error_no_memory(error);
    stack_verdicts_free(&verdicts);
    return result;
}

static int blame_stack_filter(const struct stack_filter *filter, const char *hottest,
                              struct error *error)
{
    if (!filter->ignore.source)
        return error_set(error, ENOENT, "no function matches --focus '%s'; the hottest are %s",
                         filter->focus.source, hottest);
    if (!filter->focus.source)
        return error_set(error, ENOENT,
                         "--ignore '%s' leaves no samples, as it drops each stack that holds a "
                         "match; the hottest functions are %s",
                         filter->ignore.source, hottest);
    return error_set(error, ENOENT,
                     "no stack matches --focus '%s' but not --ignore '%s'; the hottest functions "
                     "are %s",
                     filter->focus.source, filter->ignore.source, hottest);
}

/* Looks again without the stack filter, to learn which filter left nothing. */
static int blame_filters(const struct view *view, struct error *error)
{
    const struct profile *profile = view->profile;
    struct view_options options = {.events = view->options.events,
                                   .one_event = view->options.one_event || !view->options.events,
                                   .no_inline = view->options.no_inline};
    struct view *wider;
    struct buffer hottest = {0};
    int result = build_view(profile, &options, &wider, error);

    if (!result && wider->tree.nodes.count) {
        view_list_hottest(wider, &hottest);
        result = blame_stack_filter(view->options.stack_filter, buffer_text(&hottest), error);
    } else if (!result) {
        result =
            sample_filter_explain(profile->options.filter, view->catalog, &profile->extent, error);
    }
    buffer_free(&hottest);
    view_free(wider);
    return result;
}

static bool filters_left_nothing(const struct view *view)
{
    bool had_samples = false;

    vec_for_each(event, &view->events)
        had_samples |= event->quality.recorded.samples > 0;
    return had_samples && !view->tree.nodes.count;
}

int view_new(const struct profile *profile, const struct view_options *options, struct view **view,
             struct error *error)
{
    struct view *made;
    int result = build_view(profile, options, &made, error);

    if (!result && filters_left_nothing(made))
        result = blame_filters(made, error);
    if (result)
        view_free(made);
    *view = result ? NULL : made;
    return result;
}

void view_free(struct view *view)
{
    if (!view)
        return;
    vec_for_each(event, &view->events) {
        sample_quality_free(&event->quality);
        vec_free(&event->rows);
    }
    vec_free(&view->events);
    call_tree_free(&view->tree);
    hidden_frames_free(&view->hidden);
    notices_free(&view->notices);
    free(view);
}
