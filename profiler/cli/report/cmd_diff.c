#include <unistd.h>

#include "profiler/cli/common/commands.h"
#include "profiler/cli/report/request.h"
#include "profiler/output/diff.h"

/* As with diff(1). */
enum {
    EXIT_REGRESSED = 1,
    EXIT_TROUBLE = 2,
};

#define DIFF_LIMIT 15
#define ROUNDING_POINTS 1e-9

static const char help[] =
    "usage: pmcprof diff [OPTION]... OLD[,OLD]... NEW[,NEW]...\n"
    "\n"
    "Compares recordings by function and by stack, in share and in cost, and tells change\n"
    "from sampling noise. With several recordings a side, it allows for the spread between\n"
    "runs too. It exits 1 for a rise beyond --fail-above, and 2 when it fails itself.\n"
    "\n"
    "Options:\n"
    "  -o, --output OUT      write to OUT, whose extension picks the format\n"
    "  --format FORMAT       text (the default), folded, svg or json\n"
    "  -e, --event EVENT     the event to compare (the first that has samples)\n"
    "  --fail-above POINTS   exit 1 if a function's share, own or with callees, rose\n"
    "                        significantly, and by more than this many percentage points\n"
    "  --by WHAT             function (the default), line or module\n"
    "  --no-inline           charge inlined calls to the function that holds them\n"
    "  -n, --limit N         list N functions in text (15); 0 for all\n"
    /* clang-format off */
    FILTER_OPTIONS_HELP
    SEARCH_OPTIONS_HELP
    "\n"
    /* clang-format on */
    "Examples:\n"
    "  pmcprof diff before.data after.data\n"
    "  pmcprof diff -o change.svg before.data after.data\n"
    "  pmcprof diff --fail-above 2 a1.data,a2.data,a3.data b1.data,b2.data,b3.data\n";

enum {
    OPTION_FORMAT = 0x100,
    OPTION_FAIL_ABOVE,
    OPTION_BY,
};

static const struct option long_options[] = {
    {"output", required_argument, NULL, 'o'},
    {"event", required_argument, NULL, 'e'},
    {"limit", required_argument, NULL, 'n'},
    {"format", required_argument, NULL, OPTION_FORMAT},
    {"fail-above", required_argument, NULL, OPTION_FAIL_ABOVE},
    {"by", required_argument, NULL, OPTION_BY},
    {"no-inline", no_argument, NULL, OPTION_NO_INLINE},
    FILTER_LONG_OPTIONS,
    SEARCH_LONG_OPTIONS,
    {0},
};

static const char *const format_names[] = {"text", "folded", "svg", "json"};
static diff_writer *const writers[] = {write_diff_text, write_diff_folded, write_diff_svg,
                                       write_diff_json};

struct diff_request {
    struct request common; /* with one input at a time */
    const char *format_name;
    int format;
    double fail_above; /* in points; negative for no gate */
};

static bool take_points(struct diff_request *request, const char *text)
{
    char *end;

    request->fail_above = strtod(text, &end);
    if (end != text && !*end && request->fail_above >= 0 && request->fail_above <= 100)
        return true;
    cli_error("--fail-above takes percentage points from 0 to 100, such as 2 or 0.5, not '%s'",
              text);
    return false;
}

static bool take_option(struct diff_request *request, int option, const char *value)
{
    int by = 0;

    switch (option) {
    case OPTION_FORMAT:
        request->format_name = value;
        return true;
    case OPTION_FAIL_ABOVE:
        return take_points(request, value);
    case OPTION_BY:
        /* Thread and process ids do not carry over from run to run. */
        if (!cli_parse_choice("--by", value, grouping_names, BY_MODULE + 1, &by))
            return false;
        request->common.view.by = (enum grouping)by;
        return true;
    default:
        return request_take_option(&request->common, option, value);
    }
}

static bool choose_format(struct diff_request *request)
{
    const char *option = "--format";
    const char *name = request->format_name;

    if (!name && request->common.out && strchr(text_base_name(request->common.out), '.')) {
        const struct output_format *format = output_format_for_path(request->common.out);

        option = "for diff, the extension of -o";
        name = format ? format->name : strrchr(request->common.out, '.') + 1;
    }
    return !name || cli_parse_choice(option, name, format_names, ARRAY_COUNT(format_names),
                                     &request->format);
}

static bool parse_request(struct diff_request *request, int argc, char **argv)
{
    for (int option; (option = cli_next_option(&diff_command, argc, argv,
                                               "o:e:n:", long_options)) != OPTION_END;)
        if (!take_option(request, option, optarg))
            return false;
    if (argc - optind != SIDE_COUNT) {
        cli_error("diff takes two operands, OLD and NEW; join several recordings of one side "
                  "with commas");
        return false;
    }
    request->common.view.one_event = true;
    return choose_format(request);
}

static bool add_run(struct diff_request *request, struct comparison *comparison, enum side side,
                    const char *path)
{
    struct loaded loaded = {0};
    struct error error;

    /* The first recording chooses the event for all. */
    if (!request->common.view.events)
        request->common.view.events = comparison->event;
    request->common.inputs.paths.count = 0;
    request->common.inputs.is_one_of_several = true;

    bool is_added =
        inputs_take_option(&request->common.inputs, 'i', path) &&
        request_load(&request->common, (struct profile_options){0}, &loaded) &&
        cli_succeeded(comparison_add(comparison, side, path, loaded.view, &error), &error);
    if (is_added && !request->common.view.events)
        name_other_events(loaded.view);
    loaded_free(&loaded);
    return is_added;
}

static bool add_side(struct diff_request *request, struct comparison *comparison, enum side side,
                     char *list)
{
    /* A file's own name may hold a comma. */
    if (access(list, F_OK) == 0)
        return add_run(request, comparison, side, list);
    for (const char *path; (path = strsep(&list, ","));) {
        if (!*path) {
            cli_error("a recording's name is empty; write a side as a.data,b.data, without spaces");
            return false;
        }
        if (!add_run(request, comparison, side, path))
            return false;
    }
    return true;
}

static bool write_comparison(const struct diff_request *request,
                             const struct comparison *comparison)
{
    diff_writer *write = writers[request->format];
    FILE *out = result_open(request->common.out);
    size_t shown = 0;

    if (!out)
        return false;

    struct output_options options = result_options(out);
    bool is_seen = write == write_diff_text && isatty(fileno(out));

    options.limit = (size_t)request->common.limit;
    if (!result_close(out, request->common.out, write(out, comparison, &options)))
        return false;
    if (!is_seen)
        cli_show_notices(&comparison->notices, &shown);
    return true;
}

/* Names each that rose too far, and returns whether any did. */
static bool name_rises(const struct comparison *comparison, const difference_list *list,
                       const char *measure, double points)
{
    bool any_rose = false;

    vec_for_each(function, list) {
        const struct change *share = &function->share;

        if (share->low <= 0 || 100 * (share->after - share->before) <= points + ROUNDING_POINTS)
            continue;
        cli_note("%.200s rose from %s to %s%s, by more than --fail-above %g",
                 comparison->tree.frames.items[function->id].name,
                 text_percent(share->before, 1).text, text_percent(share->after, 1).text, measure,
                 points);
        any_rose = true;
    }
    return any_rose;
}

/* Only rises count, which halves each table's risk, so the two tables add up to COMPARISON_RISK. */
static int judge(const struct comparison *comparison, double points)
{
    difference_list functions = {0}, callers = {0};
    int status = EXIT_TROUBLE;

    if (cli_have_memory(comparison_differences(comparison, FAMILY_FUNCTIONS, &functions) ||
                        comparison_changed_callers(comparison, &callers))) {
        bool any_rose = name_rises(comparison, &functions, "", points);

        any_rose |= name_rises(comparison, &callers, " with its callees", points);
        status = any_rose ? EXIT_REGRESSED : EXIT_SUCCESS;
    }
    vec_free(&functions);
    vec_free(&callers);
    return status;
}

static int run(int argc, char **argv)
{
    struct diff_request request = {.common.limit = DIFF_LIMIT, .fail_above = -1};
    struct comparison comparison = {0};
    int status = EXIT_TROUBLE;

    if (parse_request(&request, argc, argv) && result_check(request.common.out, false) &&
        add_side(&request, &comparison, SIDE_OLD, argv[optind]) &&
        add_side(&request, &comparison, SIDE_NEW, argv[optind + 1]) &&
        cli_have_memory(comparison_finish(&comparison)) && write_comparison(&request, &comparison))
        status = request.fail_above < 0 ? EXIT_SUCCESS : judge(&comparison, request.fail_above);
    comparison_free(&comparison);
    request_free(&request.common);
    return status;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "compare recordings, and tell change from noise",
    .help = help,
    .run = run,
};
