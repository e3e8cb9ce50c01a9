#include "profiler/cli/common/commands.h"
#include "profiler/cli/report/report.h"

static const char help[] =
    "usage: pmcprof script [-o OUT] [OPTION]... [FILE]...\n"
    "\n"
    "Prints every sample with its time and its stack, in the order of time and in the layout\n"
    "of 'perf script', for the tools that read that.\n"
    "\n"
    "Options:\n"
    /* clang-format off */
    INPUT_OPTION_HELP
    /* clang-format on */
    "  -o, --output OUT      write to OUT\n"
    "  -e, --event EVENT     print only this event\n"
    "  -F, --fields LIST     +pid prints PID/TID, and +tod the time of day as well\n"
    "  --no-inline           leave inlined calls out\n"
    /* clang-format off */
    FILTER_OPTIONS_HELP
    HIDING_OPTIONS_HELP
    SEARCH_OPTIONS_HELP
    "\n"
    /* clang-format on */
    "Examples:\n"
    "  pmcprof script --tid 4711 --time 2,2.1\n"
    "  pmcprof script | stackcollapse-perf.pl | flamegraph.pl > flame.svg\n";

static const struct option long_options[] = {
    {"input", required_argument, NULL, 'i'},
    {"output", required_argument, NULL, 'o'},
    {"event", required_argument, NULL, 'e'},
    {"fields", required_argument, NULL, 'F'},
    {"no-inline", no_argument, NULL, OPTION_NO_INLINE},
    FILTER_LONG_OPTIONS,
    HIDING_LONG_OPTIONS,
    SEARCH_LONG_OPTIONS,
    {0},
};

/* A list of perf's passes if we print all that it asks for, since readers skip the rest. */
static bool take_fields(struct report_request *request, const char *list)
{
    static const char *const printed[] = {"pid",    "tod",   "comm", "tid", "cpu", "time",
                                          "period", "event", "ip",   "sym", "dso"};

    for (const char *rest = list; *rest; rest += *rest == ',') {
        rest += *rest == '+';

        size_t length = strcspn(rest, ",");
        char word[32];
        int field;

        snprintf(word, sizeof(word), "%.*s", (int)length, rest);
        if (!cli_parse_choice("--fields", word, printed, ARRAY_COUNT(printed), &field))
            return false;
        request->with_pids |= field == 0;
        request->with_time_of_day |= field == 1;
        rest += length;
    }
    return true;
}

static bool parse_request(struct report_request *request, int argc, char **argv)
{
    for (int option; (option = cli_next_option(&script_command, argc, argv,
                                               "i:o:e:F:", long_options)) != OPTION_END;)
        if (!(option == 'F' ? take_fields(request, optarg)
                            : report_take_option(request, option, optarg)))
            return false;
    return inputs_take_operands(&request->common.inputs, argc - optind, argv + optind);
}

static int run(int argc, char **argv)
{
    struct report_request request = {.format = output_format_for_path(".script")};
    int status = EXIT_USAGE;

    if (parse_request(&request, argc, argv))
        status = report_write(&request) ? EXIT_SUCCESS : EXIT_FAILURE;
    report_request_free(&request);
    return status;
}

const struct command script_command = {
    .name = "script",
    .summary = "print every sample with its time, as perf script does",
    .help = help,
    .run = run,
};
