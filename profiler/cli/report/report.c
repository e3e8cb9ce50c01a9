#include "profiler/cli/report/report.h"

#include <unistd.h>

#include "profiler/cli/report/convert.h"
#include "profiler/cli/report/page_source.h"

const struct output_format *format_of_path(const char *path)
{
    const struct output_format *format = output_format_for_path(path);
    struct buffer list = {0};

    if (format)
        return format;
    for (size_t i = 0; i < output_format_count; i++)
        buffer_printf(&list, " %.*s", (int)strcspn(output_formats[i].extensions, " "),
                      output_formats[i].extensions);
    cli_error("the name %s does not say which format to write; end it with one of%s", path,
              buffer_text(&list));
    buffer_free(&list);
    return NULL;
}

bool report_take_option(struct report_request *request, int option, const char *value)
{
    if (option != 'e')
        return request_take_option(&request->common, option, value);
    buffer_printf(&request->events, "%s%s", request->events.size ? "," : "", value);
    request->common.view.events = buffer_text(&request->events);
    return cli_have_memory(request->events.failed);
}

void report_request_free(struct report_request *request)
{
    request_free(&request->common);
    buffer_free(&request->events);
}

static void note_mixed_events(const struct view *view)
{
    size_t sampled = 0;

    vec_for_each(event, &view->events)
        sampled += event->total.samples > 0;
    if (sampled > 1)
        cli_note("this mixes %zu events, and most readers keep only the first that they meet; "
                 "choose one with -e",
                 sampled);
}

static bool write_view(const struct report_request *request, struct view *view)
{
    bool is_private = request->format->has_addresses && catalog_has_kernel_addresses(view->catalog);
    FILE *out = (is_private ? result_open_private : result_open)(request->common.out);
    size_t shown = 0;

    if (!out)
        return false;
    if (request->with_time_of_day && !recording_clock_of(view->catalog).start)
        cli_warning("the recording does not say when it began, so there are no times of day");

    struct output_options options = result_options(out);
    bool is_seen = request->format->prints_notices && isatty(fileno(out));

    options.limit = (size_t)request->common.limit;
    options.with_pids = request->with_pids;
    options.with_time_of_day = request->with_time_of_day;

    struct page_source source;
    page_source_open(&source, view, request->source_directory);
    options.source = request->with_source ? &source.reader : NULL;

    int result = request->format->write(out, view, &options);
    page_source_close(&source);
    if (!result_close(out, request->common.out, result))
        return false;
    if (!is_seen && !request->is_quiet)
        cli_show_notices(&view->notices, &shown);
    if (request->format->write == write_script && !view->options.events)
        note_mixed_events(view);
    if (view->options.one_event && !view->options.events)
        name_other_events(view);
    return true;
}

static bool is_within_limits(const struct output_format *format, const struct view *view)
{
    struct error error;

    return !format->check || cli_succeeded(format->check(view, &error), &error);
}

static bool groups_by(const struct view_options *view, enum grouping key)
{
    return view->by == key || view->within == key;
}

bool report_write(struct report_request *request)
{
    const struct output_format *format = request->format;
    struct view_options *view = &request->common.view;
    struct profile_options kept = {
        .keep_threads =
            format->needs_threads || groups_by(view, BY_THREAD) || groups_by(view, BY_PROCESS),
        .keep_cpus = groups_by(view, BY_CPU) || format->write == write_script,
        .keep_samples = format->needs_samples,
        .keep_wait_lengths = format->write == write_text,
        .max_time_buckets = format->time_buckets,
    };
    struct loaded loaded = {0};

    view->one_event = !format->every_event;
    view->with_wall_clock = format->with_wall_clock;
    view->splits_frames = format->lists_functions;
    /* Whoever selects the idle task, or a function in it, wants to see it. */
    view->sets_idle_apart = format->is_for_people && !request->with_idle &&
                            !request->common.stacks.focus.source &&
                            !sample_filter_selects_threads(&request->common.samples);
    if (!format->write)
        return convert_recordings(&request->common);

    bool succeeded = result_check(request->common.out, format->is_binary) &&
                     request_load(&request->common, kept, &loaded) &&
                     is_within_limits(format, loaded.view) && write_view(request, loaded.view);
    loaded_free(&loaded);
    return succeeded;
}

bool report_check_output(const char *out)
{
    const struct output_format *format = format_of_path(out);

    if (format && !format->write) {
        cli_error("%s would be a second recording; name the recording with -o instead", out);
        return false;
    }
    return format && result_check(out, format->is_binary);
}

int report_to_file(const char *recording, const char *out)
{
    struct report_request request = {.common = {.out = out, .limit = DEFAULT_LIMIT},
                                     .format = format_of_path(out),
                                     .is_quiet = true};
    bool succeeded = request.format && request_take_option(&request.common, 'i', recording) &&
                     report_write(&request);

    report_request_free(&request);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
