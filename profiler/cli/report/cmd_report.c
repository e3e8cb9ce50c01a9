#include <unistd.h>

#include "profiler/cli/common/commands.h"
#include "profiler/cli/report/convert.h"
#include "profiler/model/text.h"

static const char help[] =
    "usage: pmcprof report [-i FILE]... [--format FORMAT] [-o OUT] [OPTION]...\n"
    "\n"
    "Shows where a recording's time, or any other event, went. It reads pmcprof's own\n"
    "recordings and perf.data files, and merges several by function.\n"
    "\n"
    "Options:\n"
    "  -i, --input FILE      the recording (" DEFAULT_RECORDING "), or - for standard input;\n"
    "                        may repeat\n"
    "  -o, --output OUT      write to OUT, whose extension picks the format\n"
    "  --format FORMAT       text (the default), tree, folded, svg, html, pprof, json or\n"
    "                        recording\n"
    "  -e, --event EVENT     show this event; tree, folded and svg show only one.\n"
    "                        wall-clock is a clock event and off-cpu together\n"
    "  --by WHAT             function (the default), line, module, thread, process or cpu\n"
    "  --weight WHAT         period (the default), or samples to count each as 1\n"
    "  --no-inline           charge inlined calls to the function that holds them\n"
    "  -n, --limit N         list N functions in text and tree (30); 0 for all\n"
    /* clang-format off */
    FILTER_OPTIONS_HELP
    SEARCH_OPTIONS_HELP
    "\n"
    /* clang-format on */
    "Examples:\n"
    "  pmcprof report\n"
    "  pmcprof report -o flame.svg\n"
    "  pmcprof report --format tree --focus '^parse' --time 2,5\n"
    "  pmcprof report -i monday.data -i tuesday.data --by module\n"
    "  pmcprof report -i board.data --symfs sysroot -o named.pmcprof\n";

enum {
    OPTION_FORMAT = 0x100,
    OPTION_BY,
    OPTION_WEIGHT,
};

static const struct option long_options[] = {
    {"input", required_argument, NULL, 'i'},
    {"output", required_argument, NULL, 'o'},
    {"event", required_argument, NULL, 'e'},
    {"limit", required_argument, NULL, 'n'},
    {"format", required_argument, NULL, OPTION_FORMAT},
    {"by", required_argument, NULL, OPTION_BY},
    {"weight", required_argument, NULL, OPTION_WEIGHT},
    {"no-inline", no_argument, NULL, OPTION_NO_INLINE},
    FILTER_LONG_OPTIONS,
    SEARCH_LONG_OPTIONS,
    {0},
};

struct report_request {
    struct request common;
    struct buffer events;
    const struct output_format *format;
    bool is_quiet; /* the caller has shown the notices */
};

static bool take_format(struct report_request *request, const char *name)
{
    const char *names[16];
    size_t count = 0;
    int choice;

    for (; count < output_format_count && count < ARRAY_COUNT(names); count++)
        names[count] = output_formats[count].name;
    if (!cli_parse_choice("--format", name, names, count, &choice))
        return false;
    request->format = &output_formats[choice];
    return true;
}

static bool take_option(struct report_request *request, int option, const char *value)
{
    static const char *const weights[] = {"period", "samples"};
    int choice = 0;
    bool is_good = true;

    switch (option) {
    case 'e':
        buffer_printf(&request->events, "%s%s", request->events.size ? "," : "", value);
        request->common.view.events = buffer_text(&request->events);
        return cli_have_memory(request->events.failed);
    case OPTION_FORMAT:
        return take_format(request, value);
    case OPTION_BY:
        is_good = cli_parse_choice("--by", value, grouping_names, GROUPING_COUNT, &choice);
        request->common.view.by = (enum grouping)choice;
        break;
    case OPTION_WEIGHT:
        is_good = cli_parse_choice("--weight", value, weights, ARRAY_COUNT(weights), &choice);
        request->common.view.count_samples = choice == 1;
        break;
    default:
        return request_take_option(&request->common, option, value);
    }
    return is_good;
}

/* Reports an extension that stands for no format, and returns NULL. */
static const struct output_format *format_of_path(const char *path)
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

static bool parse_request(struct report_request *request, int argc, char **argv)
{
    for (int option; (option = cli_next_option(&report_command, argc, argv,
                                               "i:o:e:n:", long_options)) != OPTION_END;)
        if (!take_option(request, option, optarg))
            return false;
    if (optind < argc) {
        cli_error("report takes no operand; to read %s, give -i %s", argv[optind], argv[optind]);
        return false;
    }
    if (!request->format && request->common.out && strchr(text_base_name(request->common.out), '.'))
        request->format = format_of_path(request->common.out);
    else if (!request->format)
        request->format = &output_formats[0];
    if (!request->format)
        return false;
    if (!request->format->write &&
        (request->common.view.by || request->common.view.count_samples)) {
        cli_error("a recording keeps every sample whole; give --by and --weight when you report "
                  "on it");
        return false;
    }
    return true;
}

static bool write_view(const struct report_request *request, const struct view *view)
{
    bool is_private = request->format->has_addresses && catalog_has_kernel_addresses(view->catalog);
    FILE *out = (is_private ? result_open_private : result_open)(request->common.out);
    size_t shown = 0;

    if (!out)
        return false;

    struct output_options options = result_options(out);
    bool is_seen = request->format->prints_notices && isatty(fileno(out));

    options.limit = (size_t)request->common.limit;
    if (!result_close(out, request->common.out, request->format->write(out, view, &options)))
        return false;
    if (!is_seen && !request->is_quiet)
        cli_show_notices(&view->notices, &shown);
    if (view->options.one_event && !view->options.events)
        name_other_events(view);
    return true;
}

static bool report(struct report_request *request)
{
    const struct output_format *format = request->format;
    enum grouping by = request->common.view.by;
    struct profile_options kept = {
        .keep_threads = format->needs_threads || by == BY_THREAD || by == BY_PROCESS,
        .keep_cpus = by == BY_CPU,
        .max_time_buckets = format->time_buckets,
    };
    struct loaded loaded = {0};

    request->common.view.one_event = !format->every_event;
    request->common.view.with_wall_clock = format->with_wall_clock;
    if (!format->write)
        return convert_recordings(&request->common);

    bool succeeded = result_check(request->common.out, format->is_binary) &&
                     request_load(&request->common, kept, &loaded) &&
                     write_view(request, loaded.view);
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
    bool succeeded =
        request.format && request_take_option(&request.common, 'i', recording) && report(&request);

    request_free(&request.common);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
    struct report_request request = {.common.limit = DEFAULT_LIMIT};
    int status = EXIT_USAGE;

    if (parse_request(&request, argc, argv))
        status = report(&request) ? EXIT_SUCCESS : EXIT_FAILURE;
    request_free(&request.common);
    buffer_free(&request.events);
    return status;
}

const struct command report_command = {
    .name = "report",
    .summary = "show a recording: hot functions, call tree, flame graph and more",
    .help = help,
    .run = run,
};
