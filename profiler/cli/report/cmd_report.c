#include "profiler/cli/common/commands.h"
#include "profiler/cli/report/report.h"
#include "profiler/model/text.h"

static const char help[] =
    "usage: pmcprof report [--format FORMAT] [-o OUT] [OPTION]... [FILE]...\n"
    "\n"
    "Shows where a recording's time, or any other event, went. It reads pmcprof's own\n"
    "recordings and perf.data files, and merges several by function.\n"
    "\n"
    "Options:\n"
    /* clang-format off */
    INPUT_OPTION_HELP
    /* clang-format on */
    "  -o, --output OUT      write to OUT, whose extension picks the format\n"
    "  --format FORMAT       text (the default), tree, folded, svg, html, pprof, firefox,\n"
    "                        speedscope, json, script or recording\n"
    "  -e, --event EVENT     show this event; tree, folded and svg show only one.\n"
    "                        wall-clock is a clock event and off-cpu together\n"
    "  --by WHAT[,WHAT]      function (the default), line, module, thread, process, cpu\n"
    "                        or comm; two give a row for each pair\n"
    "  -s, --sort ORDER      self (the default) or total; perf's keys choose --by\n"
    "  --idle                count idle CPUs, which reports for people set apart\n"
    "  --weight WHAT         period (the default); samples, to count each as 1; or latency,\n"
    "                        to divide each by the number of threads that ran with it\n"
    "  --no-inline           charge inlined calls to the function that holds them\n"
    "  --source              put the source of the sampled lines into html\n"
    "  --source-dir DIR      the same, looking for the files in DIR first\n"
    "  -n, --limit N         list N functions in text and tree (30); 0 for all\n"
    /* clang-format off */
    FILTER_OPTIONS_HELP
    HIDING_OPTIONS_HELP
    SEARCH_OPTIONS_HELP
    "\n"
    /* clang-format on */
    "Examples:\n"
    "  pmcprof report\n"
    "  pmcprof report -o flame.svg\n"
    "  pmcprof report --format tree --focus '^parse' --time 2,5\n"
    "  pmcprof report --own-code --sort total --by thread,function\n"
    "  pmcprof report -i monday.data -i tuesday.data --by module\n"
    "  pmcprof report --time 14:05:09,14:05:12 /var/lib/pmcprof\n"
    "  pmcprof report -i board.data --symfs sysroot -o named.pmcprof\n";

enum {
    OPTION_FORMAT = 0x100,
    OPTION_BY,
    OPTION_WEIGHT,
    OPTION_IDLE,
    OPTION_CHILDREN,
    OPTION_NO_CHILDREN,
    OPTION_STDIO,
    OPTION_SOURCE,
    OPTION_SOURCE_DIR,
};

static const struct option long_options[] = {
    {"input", required_argument, NULL, 'i'},
    {"output", required_argument, NULL, 'o'},
    {"event", required_argument, NULL, 'e'},
    {"limit", required_argument, NULL, 'n'},
    {"format", required_argument, NULL, OPTION_FORMAT},
    {"by", required_argument, NULL, OPTION_BY},
    {"sort", required_argument, NULL, 's'},
    {"idle", no_argument, NULL, OPTION_IDLE},
    {"children", no_argument, NULL, OPTION_CHILDREN},
    {"no-children", no_argument, NULL, OPTION_NO_CHILDREN},
    {"stdio", no_argument, NULL, OPTION_STDIO},
    {"source", no_argument, NULL, OPTION_SOURCE},
    {"source-dir", required_argument, NULL, OPTION_SOURCE_DIR},
    {"weight", required_argument, NULL, OPTION_WEIGHT},
    {"no-inline", no_argument, NULL, OPTION_NO_INLINE},
    FILTER_LONG_OPTIONS,
    HIDING_LONG_OPTIONS,
    SEARCH_LONG_OPTIONS,
    {0},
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

/* Ours, or perf's name for it. For a word that is neither, it lists ours. */
static bool find_key(const char *option, const char *word, int *key)
{
    static const struct {
        const char *name;
        enum grouping key;
    } perf_keys[] = {{"sym", BY_FUNCTION}, {"symbol", BY_FUNCTION}, {"srcline", BY_LINE},
                     {"dso", BY_MODULE},   {"tid", BY_THREAD},      {"pid", BY_PROCESS}};

    for (size_t i = 0; i < ARRAY_COUNT(perf_keys); i++) {
        if (strcasecmp(word, perf_keys[i].name) == 0) {
            *key = (int)perf_keys[i].key;
            return true;
        }
    }
    return cli_parse_choice(option, word, grouping_names, GROUPING_COUNT, key);
}

static bool take_order(struct view_options *view, const char *word)
{
    bool is_total = strcasecmp(word, "total") == 0 || strcasecmp(word, "overhead_children") == 0;

    if (!is_total && strcasecmp(word, "self") != 0 && strcasecmp(word, "overhead") != 0)
        return false;
    view->sort_by_total = is_total;
    return true;
}

/* A line lies in one function, and a function in one module, so of those the finest says all. */
static int finer_code_key(int a, int b)
{
    return a == BY_LINE || b == BY_LINE           ? BY_LINE
           : a == BY_FUNCTION || b == BY_FUNCTION ? BY_FUNCTION
                                                  : BY_MODULE;
}

static bool take_keys(struct view_options *view, bool may_order, const char *text)
{
    const char *option =
        may_order ? "--sort takes self or total, or a key as --by does, which" : "--by";
    int keys[3], code = -1;
    size_t count = 0;

    for (const char *rest = text; rest; rest = strchr(rest, ',') ? strchr(rest, ',') + 1 : NULL) {
        char word[32];
        int key;

        snprintf(word, sizeof(word), "%.*s", (int)strcspn(rest, ","), rest);
        if (may_order && take_order(view, word))
            continue;
        if (!find_key(option, word, &key))
            return false;
        if (key < BY_THREAD)
            code = finer_code_key(code, key);
        else if (count < ARRAY_COUNT(keys) && (!count || keys[0] != key))
            keys[count++] = key;
    }
    if (count + (code >= 0) > 2) {
        cli_error("'%s' is more than two keys; function, line and module count as one", text);
        return false;
    }
    if (code >= 0)
        keys[count++] = code;
    if (count) {
        view->by = (enum grouping)keys[count - 1];
        view->within = count == 2 ? (enum grouping)keys[0] : BY_FUNCTION;
    }
    return true;
}

static bool take_option(struct report_request *request, int option, const char *value)
{
    static const char *const weights[] = {"period", "samples", "latency"};
    struct view_options *view = &request->common.view;
    int choice = 0;

    switch (option) {
    case OPTION_FORMAT:
        return take_format(request, value);
    case OPTION_BY:
    case 's':
        return take_keys(view, option == 's', value);
    case OPTION_WEIGHT:
        if (!cli_parse_choice("--weight", value, weights, ARRAY_COUNT(weights), &choice))
            return false;
        view->count_samples = choice == 1;
        view->by_latency = choice == 2;
        return true;
    case OPTION_IDLE:
        request->with_idle = true;
        return true;
    case OPTION_CHILDREN:
    case OPTION_NO_CHILDREN:
        view->sort_by_total = option == OPTION_CHILDREN;
        return true;
    case OPTION_SOURCE:
        request->with_source = true;
        return true;
    case OPTION_SOURCE_DIR:
        request->with_source = true;
        request->source_directory = value;
        return cli_is_directory("--source-dir", value);
    case OPTION_STDIO:
        return true;
    default:
        return report_take_option(request, option, value);
    }
}

static bool parse_request(struct report_request *request, int argc, char **argv)
{
    for (int option; (option = cli_next_option(&report_command, argc, argv,
                                               "i:o:e:n:s:", long_options)) != OPTION_END;)
        if (!take_option(request, option, optarg))
            return false;
    if (!inputs_take_operands(&request->common.inputs, argc - optind, argv + optind))
        return false;
    if (!request->format && request->common.out && strchr(text_base_name(request->common.out), '.'))
        request->format = format_of_path(request->common.out);
    else if (!request->format)
        request->format = &output_formats[0];
    if (!request->format)
        return false;
    if (request->with_source && request->format->write != write_html) {
        cli_error("only html holds source; add -o profile.html, or use pmcprof annotate");
        return false;
    }

    const struct request *common = &request->common;
    if (!request->format->write &&
        (common->view.by || common->view.within || common->view.count_samples ||
         common->view.by_latency || common->stacks.hide.source || common->stacks.own_code)) {
        cli_error("a recording keeps every sample whole; give --by, --weight, --hide and "
                  "--own-code when you report on it");
        return false;
    }
    return true;
}

static int run(int argc, char **argv)
{
    struct report_request request = {.common.limit = DEFAULT_LIMIT};
    int status = EXIT_USAGE;

    if (parse_request(&request, argc, argv))
        status = report_write(&request) ? EXIT_SUCCESS : EXIT_FAILURE;
    else if (cli_ran_out_of_memory())
        status = EXIT_FAILURE;
    report_request_free(&request);
    return status;
}

const struct command report_command = {
    .name = "report",
    .summary = "show a recording: hot functions, call tree, flame graph and more",
    .help = help,
    .run = run,
};
