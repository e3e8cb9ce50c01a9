#include <unistd.h>

#include "profiler/cli/common/commands.h"
#include "profiler/cli/report/gate.h"
#include "profiler/cli/report/request.h"
#include "profiler/output/diff/diff.h"

#define DIFF_LIMIT 15
#define LARGEST_PERCENT 1e6

static const char help[] =
    "usage: pmcprof diff [OPTION]... OLD[,OLD]... NEW[,NEW]...\n"
    "       pmcprof diff [OPTION]... OLD... -- NEW...\n"
    "\n"
    "Compares recordings by function and by stack, in share and in cost, and tells change\n"
    "from sampling noise. With several recordings a side, it allows for the spread between\n"
    "runs too. It exits 1 when a gate fails, and 2 when it fails itself.\n"
    "\n"
    "Options:\n"
    "  -o, --output OUT      write to OUT, whose extension picks the format\n"
    "  --format FORMAT       text (the default), folded, svg, json or markdown\n"
    "  -e, --event EVENT     the event to compare (the first that has samples)\n"
    "  --fail-slower PERCENT exit 1 if the total cost rose significantly, and by more than\n"
    "                        this; name the functions that paid\n"
    "  --fail-above POINTS   exit 1 if a function's share, own or with callees, rose\n"
    "                        significantly, and by more than this many percentage points\n"
    "  --by WHAT             function (the default), line or module\n"
    "  --no-inline           charge inlined calls to the function that holds them\n"
    "  -n, --limit N         list N functions in text and markdown (15); 0 for all\n"
    /* clang-format off */
    FILTER_OPTIONS_HELP
    HIDING_OPTIONS_HELP
    SEARCH_OPTIONS_HELP
    "\n"
    /* clang-format on */
    "Examples:\n"
    "  pmcprof diff before.data after.data\n"
    "  pmcprof diff out.20260301-* -- out.20260302-*\n"
    "  pmcprof diff -o change.svg before.data after.data\n"
    "  pmcprof diff --fail-slower 5 -o pr.md a1.data,a2.data,a3.data b1.data,b2.data,b3.data\n";

enum {
    OPTION_FORMAT = 0x100,
    OPTION_FAIL_SLOWER,
    OPTION_FAIL_ABOVE,
    OPTION_BY,
};

static const struct option long_options[] = {
    {"output", required_argument, NULL, 'o'},
    {"event", required_argument, NULL, 'e'},
    {"limit", required_argument, NULL, 'n'},
    {"format", required_argument, NULL, OPTION_FORMAT},
    {"fail-slower", required_argument, NULL, OPTION_FAIL_SLOWER},
    {"fail-above", required_argument, NULL, OPTION_FAIL_ABOVE},
    {"by", required_argument, NULL, OPTION_BY},
    {"no-inline", no_argument, NULL, OPTION_NO_INLINE},
    FILTER_LONG_OPTIONS,
    HIDING_LONG_OPTIONS,
    SEARCH_LONG_OPTIONS,
    {0},
};

static const char *const format_names[] = {"text", "folded", "svg", "json", "markdown"};
static diff_writer *const writers[] = {write_diff_text, write_diff_folded, write_diff_svg,
                                       write_diff_json, write_diff_markdown};

struct diff_request {
    struct request common; /* with one run's inputs at a time */
    const char *format_name;
    int format;
    int new_count; /* of operands */
    struct gate gate;
};

static bool take_limit(const char *rule, const char *text, double largest, double *limit)
{
    char *end;

    *limit = strtod(text, &end);
    if (end != text && (!*end || strcmp(end, "%") == 0) && *limit >= 0 && *limit <= largest)
        return true;
    cli_error("%s, not '%s'", rule, text);
    return false;
}

static bool take_option(struct diff_request *request, int option, const char *value)
{
    int by = 0;

    switch (option) {
    case OPTION_FORMAT:
        request->format_name = value;
        return true;
    case OPTION_FAIL_SLOWER:
        return take_limit("--fail-slower takes a percentage, such as 5 or 2.5", value,
                          LARGEST_PERCENT, &request->gate.slower_percent);
    case OPTION_FAIL_ABOVE:
        return take_limit("--fail-above takes percentage points from 0 to 100, such as 2 or 0.5",
                          value, 100, &request->gate.above_points);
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
        if (strcasecmp(name, "md") == 0)
            name = "markdown";
    }
    return !name || cli_parse_choice(option, name, format_names, ARRAY_COUNT(format_names),
                                     &request->format);
}

static bool parse_request(struct diff_request *request, int argc, char **argv)
{
    /* Counted first, since getopt moves the -- out of the way. */
    for (int i = argc - 1; i > 0; i--)
        if (strcmp(argv[i], "--") == 0)
            request->new_count = argc - 1 - i;
    for (int option; (option = cli_next_option(&diff_command, argc, argv,
                                               "o:e:n:", long_options)) != OPTION_END;)
        if (!take_option(request, option, optarg))
            return false;
    if (argc - optind == SIDE_COUNT)
        request->new_count = 1;
    if (!request->new_count || request->new_count >= argc - optind) {
        cli_error("diff takes two operands, OLD and NEW; for several recordings a side, put -- "
                  "between the sides");
        return false;
    }
    request->common.view.one_event = true;
    return choose_format(request);
}

/* Loads the request's inputs as one run, and frees them. */
static bool add_run(struct request *request, struct comparison *comparison, enum side side,
                    const char *label)
{
    struct loaded loaded = {0};
    struct error error;

    /* The first recording chooses the event for all. */
    if (!request->view.events)
        request->view.events = comparison->event;
    request->inputs.label = label;
    request->inputs.path_advice = "check the name, or make it with 'pmcprof record -o FILE'";

    bool is_added =
        request_load(request, (struct profile_options){0}, &loaded) &&
        cli_succeeded(comparison_add(comparison, side, label, loaded.view, &error), &error);
    if (is_added && !request->view.events)
        name_other_events(loaded.view);
    loaded_free(&loaded);
    input_files_free(&request->inputs.files);
    return is_added;
}

static bool add_operand(struct input_files *files, char *list)
{
    /* A file's own name may hold a comma. */
    if (access(list, F_OK) == 0)
        return input_files_add(files, list, true);
    for (const char *word; (word = strsep(&list, ","));) {
        if (!*word) {
            cli_error("a recording's name is empty; write a side as a.data,b.data, without spaces");
            return false;
        }
        if (!input_files_add(files, word, true))
            return false;
    }
    return true;
}

/* Files that the recorder rotated are one recording. With those of any restarts, they make one run.
 */
static bool add_runs(struct request *request, struct comparison *comparison, enum side side,
                     const struct input_files *files)
{
    char label[128];

    snprintf(label, sizeof(label), "the %zu %s files", files->list.count,
             side == SIDE_OLD ? "old" : "new");
    vec_for_each(file, &files->list)
        if (!input_files_add(&request->inputs.files, file->path, file->is_optional) ||
            (!files->on_one_axis && !add_run(request, comparison, side, file->path)))
            return false;
    return !files->on_one_axis || add_run(request, comparison, side, label);
}

static bool add_side(struct diff_request *request, struct comparison *comparison, enum side side,
                     char **operands, int count)
{
    struct input_files files = {0};
    struct error error;
    bool is_added = true;

    for (int i = 0; is_added && i < count; i++)
        is_added = add_operand(&files, operands[i]);
    is_added = is_added && cli_succeeded(input_files_place(&files, false, &error), &error) &&
               add_runs(&request->common, comparison, side, &files);
    input_files_free(&files);
    return is_added;
}

static bool write_comparison(const struct diff_request *request,
                             const struct comparison *comparison)
{
    diff_writer *write = writers[request->format];
    struct error error;

    if (!cli_succeeded(diff_check_limits(comparison, write, &error), &error))
        return false;

    FILE *out = result_open(request->common.out);
    size_t shown = 0;

    if (!out)
        return false;

    struct output_options options = result_options(out);
    bool is_seen = write == write_diff_text && isatty(fileno(out));
    char verdict[128];

    options.limit = (size_t)request->common.limit;
    options.verdict = gate_verdict(&request->gate, comparison, verdict, sizeof(verdict));
    if (!result_close(out, request->common.out, write(out, comparison, &options)))
        return false;
    if (!is_seen)
        cli_show_notices(&comparison->notices, &shown);
    return true;
}

static int run(int argc, char **argv)
{
    struct diff_request request = {.common.limit = DIFF_LIMIT, .gate = {-1, -1}};
    struct comparison comparison = {0};
    int status = EXIT_TROUBLE;

    if (parse_request(&request, argc, argv) && result_check(request.common.out, false) &&
        add_side(&request, &comparison, SIDE_OLD, argv + optind,
                 argc - optind - request.new_count) &&
        add_side(&request, &comparison, SIDE_NEW, argv + argc - request.new_count,
                 request.new_count) &&
        cli_have_memory(comparison_finish(&comparison)) && write_comparison(&request, &comparison))
        status = gate_judge(&request.gate, &comparison);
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
