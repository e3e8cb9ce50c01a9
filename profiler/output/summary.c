#include "profiler/output/summary.h"

#include "internal/clock.h"
#include "profiler/model/timestamp.h"
#include "profiler/output/terminal.h"

static void add_fact(struct buffer *text, const struct catalog *catalog, const char *lead,
                     const char *key)
{
    if (*catalog_fact(catalog, key))
        buffer_printf(text, "%s%s", lead, catalog_fact(catalog, key));
}

void describe_machine_limits(struct buffer *text, const struct catalog *catalog, const char *lead)
{
    const char *last = "";

    vec_for_each(notice, &catalog->notices.list) {
        if (notice->topic != TOPIC_MACHINE || !notice->subject || !*notice->subject ||
            strcmp(notice->subject, last) == 0)
            continue;
        buffer_printf(text, "%s%s", *last ? ", " : lead, notice->subject);
        last = notice->subject;
    }
}

void describe_recording(struct buffer *text, const struct catalog *catalog)
{
    struct recording_clock clock = recording_clock_of(catalog);

    buffer_append_text(text, "recorded");
    if (clock.is_exact)
        buffer_printf(text, " from %s", describe_moment(&clock, clock.start, 0).text);
    if (catalog->duration)
        buffer_printf(text, " for %s", text_amount((double)catalog->duration, "nanoseconds").text);
    if (catalog->paused)
        buffer_printf(text, " (paused for %s)",
                      text_amount((double)catalog->paused, "nanoseconds").text);
    add_fact(text, catalog, " on ", "host");
    add_fact(text, catalog, ", ", "cpu");
    add_fact(text, catalog, ", Linux ", "kernel");
    describe_machine_limits(text, catalog, ", ");
}

static const char *space_after(const struct buffer *text, size_t start)
{
    return text->size > start ? " " : "";
}

static void describe_numbers(struct buffer *text, size_t start, const char *option,
                             const number_list *list)
{
    vec_for_each(number, list) {
        if (number == list->items)
            buffer_printf(text, "%s%s %d", space_after(text, start), option, *number);
        else
            buffer_printf(text, ",%d", *number);
    }
}

void describe_filters(struct buffer *text, const struct view *view)
{
    const struct sample_filter *samples = view->profile->options.filter;
    const struct stack_filter *stacks = view->options.stack_filter;
    size_t start = text->size;

    if (stacks && stacks->focus.source)
        buffer_printf(text, "--focus '%s'", stacks->focus.source);
    if (stacks && stacks->ignore.source)
        buffer_printf(text, "%s--ignore '%s'", space_after(text, start), stacks->ignore.source);
    if (stacks && stacks->hide.source)
        buffer_printf(text, "%s--hide '%s'", space_after(text, start), stacks->hide.source);
    if (stacks && stacks->own_code)
        buffer_printf(text, "%s--own-code", space_after(text, start));
    if (!samples)
        return;
    vec_for_each(name, &samples->thread_names)
        buffer_printf(text, "%s--comm '%s'", space_after(text, start), name->source);
    vec_for_each(name, &samples->excluded_names)
        buffer_printf(text, "%s--not-comm '%s'", space_after(text, start), name->source);
    describe_numbers(text, start, "--pid", &samples->pids);
    describe_numbers(text, start, "--tid", &samples->tids);
    describe_numbers(text, start, "--cpu", &samples->cpus);
    if (samples->from || samples->to)
        buffer_printf(text, "%s--time %.9g,", space_after(text, start),
                      (double)samples->from / (double)NS_PER_SECOND);
    if (samples->to)
        buffer_printf(text, "%.9g", (double)samples->to / (double)NS_PER_SECOND);
}

static void describe_waits(struct buffer *text, const struct view *view,
                           const struct view_event *event)
{
    struct cost waits = {0}, preempted = {0};

    vec_for_each(row, &event->rows) {
        enum frame_role role = call_tree_frame_of(&view->tree, row->node)->role;
        struct cost cost = view_row_cost(view, row);

        if (role == ROLE_BLOCKED || role == ROLE_PREEMPTED)
            cost_add(role == ROLE_BLOCKED ? &waits : &preempted, &cost);
    }
    buffer_printf(text, " (%s blocked, %s preempted)",
                  text_percent((double)waits.weight, (double)event->total.weight).text,
                  text_percent((double)preempted.weight, (double)event->total.weight).text);
}

/* The parts add up to the whole, since each stack counts once, by the weakest means that it needed.
 */
static void describe_stacks(struct buffer *text, const struct sample_quality *quality)
{
    static const char *const words[MEANS_COUNT] = {
        [MEANS_TABLES] = "by unwind tables",
        [MEANS_INSTRUCTIONS] = "with rules from instructions",
        [MEANS_FRAME_POINTERS] = "with frame pointers",
        [MEANS_JOINING] = "joined",
    };
    const char *lead = " (";

    if (!quality->unwound.samples) {
        buffer_append_text(text, ", no call graph");
        return;
    }
    buffer_printf(text, ", %s whole stacks",
                  text_percent(sample_quality_whole_share(quality), 1).text);
    if (quality->whole_by[MEANS_TABLES].samples == quality->ends[STACK_WHOLE])
        return;
    for (enum stack_means means = 0; means < MEANS_COUNT; means++) {
        if (!quality->whole_by[means].samples)
            continue;
        buffer_printf(
            text, "%s%s %s", lead,
            text_percent(sample_quality_share(quality, &quality->whole_by[means]), 1).text,
            words[means]);
        lead = " + ";
    }
    buffer_append_text(text, ")");
}

void describe_cost(struct buffer *text, const struct view *view, const struct view_event *event,
                   const struct cost *cost)
{
    if (!view->options.count_samples)
        buffer_printf(text, "%s in ", text_amount((double)cost->weight, event->unit).text);
    buffer_append_text(text, text_samples(cost->samples).text);
}

void describe_event(struct buffer *text, const struct view *view, const struct view_event *event)
{
    const struct event_info *source = &view->catalog->events.items[event->source];
    const struct cost *recorded = &event->quality.recorded;

    if (!event->total.samples) {
        buffer_append_text(text, recorded->samples ? "no samples pass the filters" : "no samples");
        buffer_append_text(text, source->user_only ? ", user mode only" : "");
        return;
    }
    describe_cost(text, view, event, &event->total);
    if (event_scale(source) != 1 && !view->options.count_samples)
        buffer_printf(text, " (scaled by %.2f)", event_scale(source));
    if (view->options.by_latency && !source->is_off_cpu)
        buffer_append_text(text, source->frequency || strcmp(event->unit, "nanoseconds") == 0
                                     ? " (by latency)"
                                     : " (not by latency)");
    if (event->idle.samples)
        buffer_printf(text, " (and %s idle, %s of all, which shares leave out)",
                      text_amount((double)event->idle.weight, event->unit).text,
                      text_percent((double)event->idle.weight,
                                   (double)event->idle.weight + (double)event->total.weight)
                          .text);
    if (event->total.samples + event->idle.samples < recorded->samples)
        buffer_printf(text, " (filtered from %s)", text_count(recorded->samples).text);
    if (view_event_has_waits(view, event))
        describe_waits(text, view, event);
    if (event->lost)
        buffer_printf(text, ", %s lost", text_count(event->lost).text);
    describe_stacks(text, &event->quality);
    if (event->coverage >= 0)
        buffer_printf(text, ", %s coverage", text_percent(event->coverage, 1).text);
    if (source->user_only)
        buffer_append_text(text, ", user mode only");
}

/* The mean number of running threads, by the first clock; 0 if it cannot be told. */
static double mean_parallelism(const struct view *view)
{
    uint64_t elapsed = catalog_sampled_time(view->catalog);

    vec_for_each(event, &view->events) {
        const struct event_info *source = &view->catalog->events.items[event->source];

        if (!source->is_off_cpu && elapsed && !event->idle.samples &&
            strcmp(catalog_text(view->catalog, source->unit), "nanoseconds") == 0)
            return (double)(source->totals.has_counted
                                ? source->totals.counted
                                : profile_offered(view->profile, event->source).weight) /
                   (double)elapsed;
    }
    return 0;
}

int put_summary(FILE *out, const struct view *view, const struct output_options *options)
{
    const char *command = catalog_fact(view->catalog, "command");
    struct buffer text = {0}, label = {0};

    if (*command) {
        put_styled(out, styled(options, STYLE_BOLD), fit_name(&label, command, options->columns));
        putc('\n', out);
    }
    describe_recording(&text, view->catalog);
    if (view->catalog->threads.count > 1 && mean_parallelism(view) > 0)
        buffer_printf(&text, "; mean parallelism %.2f", mean_parallelism(view));
    put_wrapped(out, NULL, "", buffer_text(&text), options->columns);
    text.size = 0;
    describe_filters(&text, view);
    if (text.size)
        put_wrapped(out, NULL, "filtered by ", buffer_text(&text), options->columns);
    putc('\n', out);
    vec_for_each(event, &view->events) {
        if (catalog_event_only_tracks(view->catalog, event->source))
            continue;
        fit_name(&label, event->name, options->columns / 2);
        buffer_append_text(&label, ": ");
        text.size = 0;
        describe_event(&text, view, event);
        put_wrapped(out, styled(options, STYLE_BOLD), buffer_text(&label), buffer_text(&text),
                    options->columns);
    }
    return buffer_finish(&text) | buffer_finish(&label);
}

void put_warnings(FILE *out, const struct notices *notices, const struct output_options *options)
{
    if (notices->list.count)
        putc('\n', out);
    vec_for_each(notice, &notices->list)
        put_wrapped(out, styled(options, STYLE_YELLOW), "warning: ", notice->text,
                    options->columns);
}
